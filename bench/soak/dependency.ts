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

type Fate = 'answer' | 'slow' | 'late' | 'error' | 'no connection' | 'not found' | 'busy';

const FAULTS: readonly Fate[] = ['late', 'error', 'error', 'no connection', 'not found', 'busy'];
/** Longer than every timeout in the soak. */
const LATE_MS = 250;

/** A dependency that answers with the caller's tenant, and fails in every way at random. */
export class Dependency {
  /** Share of calls that go wrong. An outage raises it. */
  faultRate = 0.02;
  running = 0;
  wrongContexts = 0;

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
      if (fate === 'no connection') throw { code: 'ECONNREFUSED' };
      if (fate === 'not found') throw { status: 404 };
      if (fate === 'busy') throw { status: 503, headers: { 'retry-after': '0.01' } };
      return job.tenant;
    } finally {
      this.running--;
    }
  }

  observe(job: Job): Observable<string> {
    return new Observable((subscriber) => {
      const twice = async (): Promise<void> => {
        subscriber.next(await this.call(job));
        subscriber.next(await this.call(job));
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
    const timer = setTimeout(resolve, ms);
    signal?.addEventListener('abort', () => {
      clearTimeout(timer);
      reject(signal.reason);
    });
  });
}
