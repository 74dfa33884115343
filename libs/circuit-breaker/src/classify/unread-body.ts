// HTTP answers that resolve before their body is read, and so hold a connection.
import { chainOf, hasStack, httpStatusOf, type ErrorFields } from './error-fields.js';
import { isHttpAnswer, isIncomingMessage, isResponse } from './http-answer.js';

interface Answer {
  readableEnded?: boolean;
  body?: Body | null;
  data?: Body;
}

/** A web stream or a Node stream. */
interface Body {
  locked?: boolean;
  getReader?: unknown;
  cancel?(): Promise<void>;
  bodyUsed?: boolean;
  readableFlowing?: boolean | null;
  pipe?: unknown;
  on?(event: 'error', listener: () => void): { destroy(): void };
}

/** The status of a fetch Response or of undici's answer, whose body is a stream. `undefined` for any other value. */
export function statusOfAnswer(value: unknown): number | undefined {
  return isResponse(value) ? httpStatusOf(value as ErrorFields) : undefined;
}

/** Whether aborting the request's signal would cut off a body that the caller has yet to read. Never throws. */
export function hasUnreadBody(value: unknown): boolean {
  try {
    return isResponse(value) || streamOf(value) !== undefined;
  } catch {
    return false;
  }
}

/** Whether `value` is the answer's body, or a Response or an error that holds it. Never throws. */
export function sharesBody(value: unknown, answer: unknown): boolean {
  try {
    const body = bodyOf(answer);
    return body !== undefined && (value === body || bodyOf(value) === body);
  } catch {
    return false;
  }
}

/** Frees the connection of an answer that nobody will read, or of the error that carries one. Never throws. */
export function discard(outcome: unknown): void {
  try {
    const body = bodyOf(outcome);
    // Whoever has begun to read it will finish.
    if (body === undefined || body.locked || body.bodyUsed || body.readableFlowing) return;
    if (body.cancel !== undefined) body.cancel().catch(() => {});
    else body.on?.('error', () => {}).destroy();
  } catch {
    // A value whose getters throw is no HTTP answer.
  }
}

function bodyOf(outcome: unknown): Body | undefined {
  if (!hasStack(outcome) && !isHttpAnswer(outcome)) return undefined;
  // An error may hold the Response as its `cause` or, as ky's does, as `response`. That of axios may hold a stream.
  for (const link of chainOf(outcome)) {
    const body = streamOf(link) ?? streamOf(link.response);
    if (body !== undefined) return body;
  }
  return undefined;
}

/** The body of a Response, of Node's answer or of axios's, if it is a stream. */
export function streamOf(value: unknown): Body | undefined {
  const answer = value as Answer | null | undefined;
  if (isResponse(value)) return answer?.body ?? undefined;
  if (isIncomingMessage(value)) return answer?.readableEnded ? undefined : (value as Body);
  const data = answer?.data;
  return typeof (data?.pipe ?? data?.getReader) === 'function' ? data : undefined;
}
