import type { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { firstValueFrom, type Observable } from 'rxjs';
import { context, type Dependency, type Job } from './dependency.js';
import type { Service } from './service.js';

export type Way = (job: Job, signal: AbortSignal | undefined) => Promise<unknown>;

/** Makes calls in every way that the library offers, and keeps its own books on them. */
export class Traffic {
  started = 0;
  settled = 0;
  /** Calls that got another tenant's answer, ran their fallback twice, or ended twice. */
  wrong = 0;
  /** Outlives all calls, and is never aborted. */
  readonly longLived = new AbortController().signal;
  private readonly ways: readonly Way[];

  constructor(
    service: Service,
    dependency: Dependency,
    registry: CircuitBreakerRegistry,
    private readonly random: () => number,
    moreWays: readonly Way[],
  ) {
    const [stepped, watched] = [registry.get('stepped'), registry.get('watched')];
    const proxy = watched.proxy(dependency, { methods: ['call'] });
    const wrapped = stepped.wrap((job: Job) => dependency.call(job));
    this.ways = [
      (job, signal) => service.plain(job, signal),
      (job, signal) => service.retried(job, signal),
      (job, signal) => service.hedged(job, signal),
      (job, signal) => service.pooled(job, signal),
      (job) => service.keyed(job),
      (job, signal) => service.limited(job, signal),
      (job) => service.nested(job),
      (job, signal) => this.lastOf(service.observed(job, signal)),
      (job) => firstValueFrom(watched.observe(() => dependency.observe(job))),
      (job, signal) => this.drain(service.generated(job, signal)),
      (job, signal) => stepped.execute((attempt) => dependency.call(job, attempt.signal), { signal, timeout: 100 }),
      (job) => proxy.call(job),
      (job) => wrapped(job),
      (job, signal) => service.bounded(job, signal),
      ...moreWays,
    ];
  }

  async call(): Promise<void> {
    const { random } = this;
    const job: Job = { id: this.started++, tenant: `tenant-${Math.floor(random() ** 4 * 5000)}`, fallbacks: 0 };
    const way = this.ways[Math.floor(random() * this.ways.length)]!;
    try {
      if ((await context.run(job, way, job, this.signal())) !== job.tenant) this.wrong++;
    } catch {
      // Failures and refusals are expected. The books show whether each was counted.
    }
    if (job.fallbacks > 1) this.wrong++;
    this.settled++;
  }

  private signal(): AbortSignal | undefined {
    const draw = this.random();
    if (draw > 0.05) return draw > 0.5 ? undefined : this.longLived;
    const controller = new AbortController();
    if (draw < 0.02) queueMicrotask(() => controller.abort());
    else setTimeout(() => controller.abort(), draw * 100);
    return controller.signal;
  }

  private lastOf(source: Observable<string>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      let [last, ends]: [unknown, number] = [undefined, 0];
      const end = (settle: () => void): void => (++ends > 1 ? void this.wrong++ : settle());
      source.subscribe({
        next: (value) => (last = value),
        error: (error: unknown) => end(() => reject(error)),
        complete: () => end(() => resolve(last)),
      });
    });
  }

  private async drain(source: AsyncGenerator<string>): Promise<unknown> {
    let last: unknown;
    for await (last of source) if (this.random() < 0.3) break;
    return last;
  }
}
