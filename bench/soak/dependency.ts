import { AsyncLocalStorage } from 'node:async_hooks';
import { Observable } from 'rxjs';

/** Set around each call, as a request's context would be. */
export const context = new AsyncLocalStorage<Job>();

/** One call, and what happened to it. */
export interface Job {
  readonly id: number;
  readonly tenant: string;
  fallbacks: number;
}

type Fate = 'answer' | 'slow' | 'late' | 'error' | 'no connection' | 'not found' | 'busy' | 'bug' | 'odd';

const FAULTS: readonly Fate[] = ['late', 'error', 'no connection', 'no connection', 'not found', 'busy', 'bug', 'odd'];
/** Longer than every timeout in the soak. */
const LATE_MS = 250;
/** A stall that nothing ends gives up after this long, so that the soak can tell of it. */
const STALL_MS = 20_000;

/** A dependency that answers with the caller's tenant, and fails in every way at random. */
export class Dependency {
  /** Share of calls that go wrong. An outage raises it. */
  faultRate = 0.02;
  running = 0;
  wrongContexts = 0;
  readonly stalls = { stopped: 0, unnoticed: 0 };

  constructor(private readonly random: () => number) {}

  check(job: Job): void {
    if (context.getStore() !== job) this.wrongContexts++;
  }

  async call(job: Job, signal?: AbortSignal): Promise<string> {
    this.check(job);
    const fate = this.draw();
    this.running++;
    try {
      if (fate === 'late' || fate === 'slow') await wait(fate === 'late' ? LATE_MS : 5, signal);
      if (fate === 'error') throw new Error('down');
      if (fate === 'bug') throw new TypeError('job.items is not iterable');
      if (fate === 'odd') throw undefined;
      if (fate === 'no connection') throw { code: 'ECONNREFUSED' };
      if (fate === 'not found') throw { status: 404 };
      if (fate === 'busy') throw { status: 503, headers: { 'retry-after': '0.01' } };
      return job.tenant;
    } finally {
      this.running--;
    }
  }

  /** Now and then it gives no answer until the signal fires. */
  async callOrStall(job: Job, signal: AbortSignal): Promise<string> {
    if (this.random() > 0.02) return this.call(job, signal);
    try {
      await wait(STALL_MS, signal);
      this.stalls.unnoticed++;
      return job.tenant;
    } finally {
      if (signal.aborted) this.stalls.stopped++;
    }
  }

  /** With a signal, the stream may stall after its first value. */
  observe(job: Job, signal?: AbortSignal): Observable<string> {
    return new Observable((subscriber) => {
      const twice = async (): Promise<void> => {
        subscriber.next(await this.call(job));
        subscriber.next(await (signal ? this.callOrStall(job, signal) : this.call(job)));
        subscriber.complete();
      };
      twice().catch((error: unknown) => subscriber.error(error));
    });
  }

  private draw(): Fate {
    if (this.random() < this.faultRate) return FAULTS[Math.floor(this.random() * FAULTS.length)]!;
    return this.random() < 0.05 ? 'slow' : 'answer';
  }
}

function wait(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = setTimeout(resolve, ms);
    signal?.addEventListener('abort', () => {
      clearTimeout(timer);
      reject(signal.reason);
    });
  });
}
