import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Fault } from '../breaker/breaker-core.js';
import { breakerLabel } from '../config/problems.js';
import type { Duration, Share } from '../config/options.js';
import type { Key } from '../config/key.js';

/** Which attempts a fault hits. */
export interface FaultOptions {
  /** The share of attempts, spread evenly and starting with the first, so a run is repeatable. Default: `'100%'`. */
  share?: Share;
  /** Only the attempts on this key, or on this target of a pool. Default: all. */
  key?: Key;
}

/** What `injectErrors()` takes. */
export interface ErrorFaultOptions extends FaultOptions {
  /** What to throw, or a class or function that makes it for each attempt. Default: an `InjectedFaultError`. */
  error?: unknown;
}

/** What `injectLatency()` takes. */
export interface LatencyFaultOptions extends FaultOptions {
  /** How long an attempt waits before its work starts. The wait counts toward its timeout and its latency. */
  delay: Duration;
}

/** What an attempt fails with when `injectErrors()` names no error. It counts as a failure. */
export class InjectedFaultError extends Error {
  override readonly name = 'InjectedFaultError';

  constructor(breaker: string) {
    super(`${breakerLabel(breaker)}: a test injected this error.`);
  }
}

/** One injected fault. */
export class Injection {
  private seen = 0;
  private hits = 0;

  constructor(
    private readonly share: number,
    readonly key: string | undefined,
    readonly delayMs: number,
    readonly makeError: (() => unknown) | undefined,
  ) {}

  /** Counts the attempt, and says whether it suffers the fault. */
  strikes({ id }: CircuitEntry): boolean {
    if (this.key !== undefined && this.key !== id) return false;
    // A quotient and not a product: 7 / 100 equals 0.07, while 0.07 * 100 is above 7.
    if (this.hits / ++this.seen >= this.share) return false;
    this.hits++;
    return true;
  }
}

/** What makes the error of `injectErrors()`. */
export function errorMaker(error: unknown): () => unknown {
  if (typeof error !== 'function') return () => error;
  return error.prototype instanceof Error ? () => Reflect.construct(error, []) : (error as () => unknown);
}

/** Delays add up. Of several errors, the one injected last is thrown. */
export function drawFault(injections: Iterable<Injection>, circuit: CircuitEntry): Fault | undefined {
  const striking = [...injections].filter((injection) => injection.strikes(circuit));
  if (striking.length === 0) return undefined;
  const makeError = striking.findLast((injection) => injection.makeError !== undefined)?.makeError;
  return {
    delayMs: striking.reduce((sum, { delayMs }) => sum + delayMs, 0),
    failure: makeError && { error: resultOrThrown(makeError) },
  };
}

/** `error: () => { throw x }` means the same as `error: () => x`. */
function resultOrThrown(makeError: () => unknown): unknown {
  try {
    return makeError();
  } catch (error) {
    return error;
  }
}
