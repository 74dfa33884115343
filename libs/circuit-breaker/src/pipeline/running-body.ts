// A call can succeed while its answer is still arriving, as a Response's body or a model's stream does.
import { finished, isReadable } from 'node:stream';
import { hasUnreadBody } from '../classify/unread-body.js';
import { bindToOuterDeadlines } from './cancellation.policy.js';
import type { Execution } from './execution.js';
import type { Outcome } from './outcome.js';

/** Aborts the attempt's signal if a deadline around it ends before the body of its answer has. */
export function bindRunningBody(outcome: Outcome, execution: Execution): Outcome {
  const { controller } = execution;
  const body = controller === undefined || outcome.isThrown ? undefined : runningBodyOf(outcome.value);
  if (body === undefined) return outcome;
  const unbind = bindToOuterDeadlines(execution, ({ value }) => controller!.abort(value));
  // A long job may make any number of calls. Only an SDK's own kind of stream, whose end is hidden, is kept until the job's.
  if (isReadable(body)) finished(body, unbind);
  return outcome;
}

function runningBodyOf(value: unknown): NodeJS.ReadableStream | undefined {
  try {
    const answer = Object(value);
    const body = hasUnreadBody(value) ? (answer.body ?? answer.data) : value;
    // `isReadable` is false for a stream that has ended, and null for what is no stream of Node's or the web's.
    return Symbol.asyncIterator in Object(body) && isReadable(body) !== false ? body : undefined;
  } catch {
    // A value whose getters throw is no stream.
    return undefined;
  }
}
