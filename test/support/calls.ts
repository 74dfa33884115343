// Shared by specs that drive a breaker through its public API, under fake timers.
import { jest } from '@jest/globals';
import { CircuitBreakerRegistry, type Breaker, type BreakerOptions } from 'nestjs-firebreak';

/** A breaker named `test`, alone in a registry that logs nothing. */
export function breakerWith(options: BreakerOptions = {}): Breaker {
  return new CircuitBreakerRegistry({ breakers: { test: options }, logger: false }).get('test');
}

export function pass(ms: number): Promise<void> {
  return jest.advanceTimersByTimeAsync(ms);
}

/** What a call resolved to or was rejected with. */
export function outcomeOf(call: PromiseLike<unknown>): Promise<unknown> {
  return Promise.resolve(call).catch((error: unknown) => error);
}

/** Makes one call after another: `S` succeeds, `F` fails with a plain error and `U` with a 503. Spaces are for the eye. */
export async function play(breaker: Breaker, script: string): Promise<void> {
  for (const step of script.replaceAll(' ', '')) {
    const error = Object.assign(new Error('down'), step === 'U' ? { status: 503 } : {});
    await outcomeOf(breaker.execute(() => (step === 'S' ? Promise.resolve('ok') : Promise.reject(error))));
  }
}

/** Work that a test settles by hand. */
export function deferred<T = unknown>(): {
  promise: Promise<T>;
  resolve(value: T): void;
  reject(error: unknown): void;
} {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}

export function never(): Promise<never> {
  return new Promise(() => {});
}
