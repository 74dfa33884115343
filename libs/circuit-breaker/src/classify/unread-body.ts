// HTTP answers that resolve before their body is read: fetch's Response, and the result of `undici.request`.
import { chainOf } from './error-fields.js';

interface Answer {
  status?: unknown;
  statusCode?: unknown;
  ok?: unknown;
  headers?: { get?: unknown };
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
  dump?: unknown;
  on?(event: 'error', listener: () => void): { destroy(): void };
}

/** The status of an HTTP answer, or `undefined` for any other value, also one that has a `status` of its own. */
export function statusOfAnswer(value: unknown): number | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const answer = value as Answer;
  const { headers } = answer;
  if (headers === undefined) return undefined;
  if (typeof answer.status === 'number' && typeof answer.ok === 'boolean' && typeof headers?.get === 'function') {
    return answer.status;
  }
  return typeof answer.statusCode === 'number' && typeof answer.body?.dump === 'function'
    ? answer.statusCode
    : undefined;
}

/** Whether aborting the request's signal would cut off a body that the caller has yet to read. */
export function hasUnreadBody(value: unknown): boolean {
  const data = (value as Answer | undefined)?.data;
  return statusOfAnswer(value) !== undefined || typeof (data?.pipe ?? data?.getReader) === 'function';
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
  const isError = (outcome as Partial<Error> | null | undefined)?.stack !== undefined;
  if (!isError && statusOfAnswer(outcome) === undefined) return undefined;
  // An error may hold the Response as its `cause` or, as ky's does, as `response`. That of axios may hold a stream.
  const answers = chainOf(outcome).flatMap((link) => [link, link.response]);
  const answer = answers.find(hasUnreadBody) as Answer | undefined;
  return answer?.body ?? answer?.data;
}
