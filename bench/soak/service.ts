import { Injectable } from '@nestjs/common';
import { CircuitBreaker, Fallback, lastGood, Signal, Target, type BreakerOptions } from 'nestjs-firebreak';
import { Observable } from 'rxjs';
import { Dependency, type Job } from './dependency.js';

const retry = { attempts: 3, delay: 2, maxDelay: 20 };

export const SLOTS = 50;
const defaults: BreakerOptions = { timeout: 150 };
export const breakers: Record<string, BreakerOptions> = {
  plain: {},
  retried: { retry, deadline: 200, trip: { failureRate: '50%' }, window: '1s', openFor: 20, probes: 3 },
  hedged: { hedge: { after: 3, attempts: 3 }, retry, openFor: 20 },
  pool: { targets: ['a', 'b', 'c'], retry, openFor: 20 },
  keyed: { maxKeys: 200, trip: { consecutiveFailures: 2 }, openFor: 20, recovery: 'immediate' },
  limited: {
    bulkhead: { maxConcurrent: SLOTS, maxQueued: 100, queueTimeout: 100 },
    rateLimit: { limit: 500, per: 20, maxWait: 20 },
    retry,
    openFor: 20,
  },
  streams: { retry, idleTimeout: 100, bulkhead: { maxConcurrent: SLOTS, maxQueued: 200 }, openFor: 20 },
  stepped: { recovery: { steps: ['20%', '60%'], stepFor: 20 }, throttle: { window: '1s' }, openFor: 20 },
  watched: { openFor: 20 },
  outer: { deadline: 50, openFor: 20 },
  patient: { trip: { consecutiveFailures: 3 }, openFor: 50 },
  spun: { openFor: 20 },
};

export const TENANT_SLOTS = 2;
export const TENANT_QUOTA = { limit: 5, per: 1000 };
/** The chaos leaves these alone, since an override or `observeOnly` would rightly break what is audited of them. */
const undisturbed: Record<string, BreakerOptions> = {
  inputs: {},
  endpoints: {},
  tenants: {
    maxKeys: 100,
    bulkhead: { maxConcurrent: TENANT_SLOTS, maxQueued: 5, queueTimeout: 50, perKey: true },
    rateLimit: { ...TENANT_QUOTA, maxWait: 50, perKey: true },
  },
};
export const rules = { defaults, breakers: { ...breakers, ...undisturbed } };

@Injectable()
export class Service {
  /** Calls that a method of this class made to another. */
  nestedCalls = 0;

  constructor(private readonly dependency: Dependency) {}

  @CircuitBreaker('plain')
  async plain(job: Job, @Signal() signal?: AbortSignal): Promise<string> {
    return this.dependency.call(job, signal);
  }

  @CircuitBreaker('retried')
  @Fallback('standIn')
  async retried(job: Job, @Signal() signal?: AbortSignal): Promise<string> {
    return this.dependency.call(job, signal);
  }

  @CircuitBreaker('hedged')
  async hedged(job: Job, @Signal() signal?: AbortSignal): Promise<string> {
    return this.dependency.call(job, signal);
  }

  @CircuitBreaker('pool')
  async pooled(job: Job, @Signal() signal?: AbortSignal, @Target() target?: string): Promise<string> {
    if (target === undefined) throw new Error('A pool gave no target.');
    return this.dependency.call(job, signal);
  }

  @CircuitBreaker('keyed', { key: (job: Job) => job.tenant })
  @Fallback(lastGood({ key: (job: Job) => job.tenant, maxAge: '1m', maxEntries: 200 }))
  async keyed(job: Job): Promise<string> {
    return this.dependency.call(job);
  }

  @CircuitBreaker('limited')
  @Fallback('standIn')
  async limited(job: Job, @Signal() _signal?: AbortSignal): Promise<string> {
    return this.dependency.call(job);
  }

  @CircuitBreaker('limited')
  async nested(job: Job): Promise<string> {
    await this.dependency.call(job);
    this.nestedCalls++;
    return this.inner(job);
  }

  @CircuitBreaker('streams')
  @Fallback('standIn')
  observed(job: Job, @Signal() signal?: AbortSignal): Observable<string> {
    return this.dependency.observe(job, signal);
  }

  @CircuitBreaker('streams')
  @Fallback('standIn')
  async *generated(job: Job, @Signal() signal?: AbortSignal): AsyncGenerator<string> {
    yield await this.dependency.call(job, signal);
    yield await this.dependency.callOrStall(job, signal!);
  }

  @CircuitBreaker('outer', { timeout: false })
  async bounded(job: Job, @Signal() _signal?: AbortSignal): Promise<string> {
    this.nestedCalls++;
    return this.unbounded(job);
  }

  standIn(_error: unknown, job: Job): string {
    this.dependency.check(job);
    job.fallbacks++;
    return job.tenant;
  }

  /** Only the deadline of the call around it can end its stall. */
  @CircuitBreaker('plain', { timeout: false })
  private async unbounded(job: Job, @Signal() signal?: AbortSignal): Promise<string> {
    return this.dependency.callOrStall(job, signal!);
  }

  @CircuitBreaker('limited')
  private async inner(job: Job): Promise<string> {
    return this.dependency.call(job);
  }
}
