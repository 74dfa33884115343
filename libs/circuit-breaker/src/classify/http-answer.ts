// Tells the value that an HTTP client resolves to from a user's own data. Each test asks for a method as well as a
// status, because data that was parsed or stored has none.

interface Shape {
  status?: unknown;
  statusCode?: unknown;
  ok?: unknown;
  headers?: { get?: unknown } | null;
  rawHeaders?: unknown;
  config?: unknown;
  body?: { dump?: unknown } | null;
  pipe?: unknown;
  toError?: unknown;
  response?: unknown;
}

/** Whether a client resolved to `value`. Every successful call comes here, and an ordinary value costs two reads. */
export function isHttpAnswer(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const { headers, response } = value as Shape;
  if (headers !== undefined)
    return isResponse(value) || isAxiosResponse(value) || isSuperagentResponse(value) || isIncomingMessage(value);
  // openapi-fetch, and clients generated like it, resolve to `{ error, response }` for a status that is not 2xx.
  return response !== undefined && 'error' in value && isResponse(response);
}

/** Whether `value` is a fetch Response or the result of `undici.request`. */
export function isResponse(value: unknown): boolean {
  const answer = value as Shape | null | undefined;
  if (answer?.headers === undefined) return false;
  if (typeof answer.statusCode === 'number') return typeof answer.body?.dump === 'function';
  return (
    typeof answer.status === 'number' && typeof answer.ok === 'boolean' && typeof answer.headers?.get === 'function'
  );
}

/** Whether `value` is the answer of `node:http`, which got also resolves to. */
export function isIncomingMessage(value: unknown): boolean {
  const answer = value as Shape | null | undefined;
  return (
    typeof answer?.statusCode === 'number' && Array.isArray(answer.rawHeaders) && typeof answer.pipe === 'function'
  );
}

function isAxiosResponse(answer: Shape): boolean {
  return typeof answer.status === 'number' && answer.config !== undefined && typeof answer.headers?.get === 'function';
}

function isSuperagentResponse(answer: Shape): boolean {
  return typeof answer.status === 'number' && typeof answer.toError === 'function';
}
