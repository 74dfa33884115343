// HTTP answers that resolve before their body is read: fetch's Response, and the result of `undici.request`.

interface Answer {
  status?: unknown;
  statusCode?: unknown;
  ok?: unknown;
  bodyUsed?: boolean;
  headers?: { get?: unknown };
  body?: { locked?: boolean; cancel?(): Promise<void>; dump?(): Promise<void>; destroy?(): void } | null;
  data?: { pipe?: unknown; getReader?: unknown };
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

/** Frees the connection of an answer that nobody will read. Never throws. */
export function discard(value: unknown): void {
  try {
    if (statusOfAnswer(value) === undefined) return;
    const { body, bodyUsed } = value as Answer;
    if (!body || bodyUsed || body.locked) return;
    const released = body.cancel?.() ?? body.dump?.();
    if (released === undefined) body.destroy?.();
    else released.catch(() => {});
  } catch {
    // A value whose getters throw is no HTTP answer.
  }
}
