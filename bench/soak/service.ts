import { Injectable } from '@nestjs/common';
import { CircuitBreaker, Fallback, lastGood, Signal, Target, type BreakerOptions } from 'nestjs-firebreak';
import { Observable } from 'rxjs';
import { Dependency, type Job } from './dependency.js';

const retry = { attempts: 3, delay: 2, maxDelay: 20 };

export const SLOTS = 50;
export const defaults: BreakerOptions = { timeout: 150 };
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
  streams: { retry, bulkhead: { maxConcurrent: SLOTS, maxQueued: 200 }, openFor: 20 },
  stepped: { recovery: { steps: ['20%', '60%'], stepFor: 20 }, throttle: { window: '1s' }, openFor: 20 },
  watched: { openFor: 20 },
};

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
  observed(job: Job, @Signal() _signal?: AbortSignal): Observable<string> {
    return this.dependency.observe(job);
  }

  @CircuitBreaker('streams')
  @Fallback('standIn')
  async *generated(job: Job, @Signal() signal?: AbortSignal): AsyncGenerator<string> {
    yield await this.dependency.call(job, signal);
    yield await this.dependency.call(job, signal);
  }

  standIn(_error: unknown, job: Job): string {
    this.dependency.check(job);
    job.fallbacks++;
    return job.tenant;
  }

  @CircuitBreaker('limited')
  private async inner(job: Job): Promise<string> {
    return this.dependency.call(job);
  }
}
