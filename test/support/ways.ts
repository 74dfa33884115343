// Every way to make a protected call, behind one face, so that a spec can state a rule once for all of them.
import 'reflect-metadata';
import { afterEach, beforeEach, jest } from '@jest/globals';
import {
  CircuitBreaker,
  CircuitBreakerRegistry,
  Fallback,
  Signal,
  type Breaker,
  type BreakerOptions,
  type CallOptions,
  type CircuitBreakerEvent,
} from 'nestjs-firebreak';
import { defer, lastValueFrom, Observable } from 'rxjs';
import { outcomeOf } from './calls.js';

export type Work = (signal: AbortSignal) => Promise<unknown>;
export type Caller = (work: Work, signal?: AbortSignal) => Promise<unknown>;
export type SiteOptions = CallOptions & { fallback?: (error: unknown) => unknown };

export interface Way {
  readonly name: string;
  bind(registry: CircuitBreakerRegistry, breaker: string, options?: SiteOptions): Caller;
}

/** `wrap` gives its function no signal. */
const UNUSED_SIGNAL = new AbortController().signal;

function serviceFor(registry: CircuitBreakerRegistry, breaker: string, { fallback, ...options }: SiteOptions) {
  const MaybeFallback = fallback === undefined ? () => {} : Fallback(fallback);
  class Service {
    @CircuitBreaker(breaker, options)
    @MaybeFallback
    promise(work: Work, @Signal() signal?: AbortSignal): Promise<unknown> {
      return work(signal!);
    }

    @MaybeFallback
    @CircuitBreaker(breaker, options)
    observable(work: Work, @Signal() signal?: AbortSignal): Observable<unknown> {
      return defer(() => work(signal!));
    }
  }
  return registry.attach(new Service());
}

/** The ways that take the caller's signal and give the work its own. */
export const WAYS_WITH_SIGNALS: Way[] = [
  {
    name: 'execute',
    bind: (registry, breaker, options) => (work, signal) =>
      registry.get(breaker).execute((attempt) => work(attempt.signal), { ...options, signal }),
  },
  {
    name: 'observe',
    bind: (registry, breaker, options) => (work, signal) =>
      lastValueFrom(
        registry.get(breaker).observe((attempt) => defer(() => work(attempt.signal)), { ...options, signal }),
      ),
  },
  {
    name: 'a Promise method',
    bind(registry, breaker, options = {}) {
      const service = serviceFor(registry, breaker, options);
      return (work, signal) => service.promise(work, signal);
    },
  },
  {
    name: 'an Observable method',
    bind(registry, breaker, options = {}) {
      const service = serviceFor(registry, breaker, options);
      return (work, signal) => lastValueFrom(service.observable(work, signal));
    },
  },
];

export const WAYS: Way[] = [
  ...WAYS_WITH_SIGNALS,
  {
    name: 'a wrapped Promise function',
    bind: (registry, breaker, options) => registry.get(breaker).wrap((work: Work) => work(UNUSED_SIGNAL), options),
  },
  {
    name: 'a wrapped Observable function',
    bind(registry, breaker, options) {
      const wrapped = registry.get(breaker).wrap((work: Work) => defer(() => work(UNUSED_SIGNAL)), options);
      return (work) => lastValueFrom(wrapped(work));
    },
  },
];

export interface Rig {
  registry: CircuitBreakerRegistry;
  breaker: Breaker;
  events: CircuitBreakerEvent[];
  /** Resolves to the call's value or its error. */
  call: Caller;
  /** Rejects as the call does. */
  strictCall: Caller;
  /** One call after another: `S` succeeds and `F` fails. */
  play(script: string): Promise<void>;
}

/** A breaker named `test`, and one place that calls through it. */
export function rig(way: Way, options: BreakerOptions = {}, site?: SiteOptions): Rig {
  const registry = new CircuitBreakerRegistry({ breakers: { test: options }, logger: false });
  const events: CircuitBreakerEvent[] = [];
  registry.events$.subscribe((event) => events.push(event));
  const strictCall = way.bind(registry, 'test', site);
  const call: Caller = (work, signal) => outcomeOf(strictCall(work, signal));
  async function play(script: string): Promise<void> {
    for (const step of script.replaceAll(' ', '')) await call(step === 'S' ? succeed : fail);
  }
  return { registry, breaker: registry.get('test'), events, call, strictCall, play };
}

export function succeed(): Promise<string> {
  return Promise.resolve('ok');
}

export function fail(): Promise<never> {
  return Promise.reject(new Error('down'));
}

/** Work that takes `ms`, and then does as `end` does. */
export function after(ms: number, end: () => Promise<unknown> = succeed): () => Promise<unknown> {
  return () => new Promise((resolve) => setTimeout(resolve, ms)).then(end);
}

/** An error as an HTTP client throws it. */
export function httpError(status: number, headers: Record<string, string> = {}): Error {
  return Object.assign(new Error(`HTTP ${status}`), { response: { status, headers } });
}

/** For each test of the file or the `describe` block. */
export function useFakeTimers(): void {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => {
    jest.restoreAllMocks();
    jest.useRealTimers();
  });
}
