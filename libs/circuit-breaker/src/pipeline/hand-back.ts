// When the app closes, a call with `waitWhileOpen` ends with a refusal in place of its last failure. By that a consumer
// tells a job that belongs back in its queue from one that has failed for good.
import { discard } from '../classify/unread-body.js';
import { CircuitOpenError } from '../errors/errors.js';
import type { Call } from './call.js';
import { Outcome } from './outcome.js';

/** When the call is worth making again, on another instance. */
const HANDED_BACK_MS = 1000;

/** Whether only the app's closing keeps the call from trying again. */
export function isInterrupted({ core, settings, history, waitsUntil }: Call): boolean {
  return core.runtime.isClosing && performance.now() < waitsUntil && settings.idempotent && !history!.forbidsAnother;
}

export function handBack({ core, circuit }: Call, failure: Outcome): Outcome {
  discard(failure.value);
  const error = new CircuitOpenError(core.name, circuit.stateAt(performance.now()), HANDED_BACK_MS);
  error.message = `${core.label} stopped waiting for the dependency: the app is closing.`;
  error.stack = `${error.name}: ${error.message}`;
  error.cause = failure.value;
  return new Outcome('refused', error, true);
}
