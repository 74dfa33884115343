// A call can succeed while its answer is still arriving, as a Response's body or a model's stream does.
import { isReadable } from 'node:stream';
import { streamOf } from '../classify/unread-body.js';
import { AbortLinks } from './abort-links.js';
import type { Attempt } from './call.js';
import type { Outcome } from './outcome.js';

/** Aborts the attempt's signal if its caller aborts, or a deadline around it ends, before the body of its answer has ended. */
export function bindRunningBody(outcome: Outcome, { call, controller }: Attempt): Outcome {
  const body = controller === undefined || outcome.isThrown ? undefined : runningBodyOf(outcome.value);
  if (body === undefined) return outcome;
  const links = new AbortLinks(controller!);
  links.follow(call.invocation.signal);
  links.followOuterDeadlines(call);
  links.releaseAfter(body);
  return outcome;
}

function runningBodyOf(value: unknown): NodeJS.ReadableStream | undefined {
  try {
    const body = (streamOf(value) ?? value) as NodeJS.ReadableStream;
    // `isReadable` is false for a stream that has ended, and null for what is no stream of Node's or the web's.
    return Symbol.asyncIterator in Object(body) && isReadable(body) !== false ? body : undefined;
  } catch {
    // A value whose getters throw is no stream.
    return undefined;
  }
}
