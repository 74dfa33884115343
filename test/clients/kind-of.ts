import { hintsOf } from '../../libs/circuit-breaker/src/classify/failure-hints.js';
import type { OutcomeKind } from '../../libs/circuit-breaker/src/classify/outcome-kind.js';
import { recogniseError, recogniseValue } from '../../libs/circuit-breaker/src/classify/recognise.js';
import { outcomeOf } from '../support/calls.js';

/** What the built-in classifier makes of one call of `work`. It tells apart more kinds than a breaker's totals do. */
export function kindOf(work: () => unknown): Promise<OutcomeKind> {
  return Promise.resolve().then(work).then(recogniseValue, recogniseError);
}

/** The wait that the outcome of `call` asks for. */
export async function retryAfterMsOf(call: PromiseLike<unknown>): Promise<number | undefined> {
  return hintsOf(await outcomeOf(call)).retryAfterMs;
}
