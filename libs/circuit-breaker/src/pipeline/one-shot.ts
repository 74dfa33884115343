// Finds arguments that an attempt uses up, so that another attempt would send an empty body or write a response twice.

/** How deep in plain objects and arrays a stream is looked for, as in `{ input: { Body: stream } }`. */
const DEEPEST = 4;

interface Candidate {
  pipe?: unknown;
  getReader?: unknown;
  getWriter?: unknown;
  next?: unknown;
  bodyUsed?: unknown;
  body?: unknown;
  headersSent?: unknown;
  httpVersion?: unknown;
  method?: unknown;
  headers?: Record<string, unknown>;
  raw?: Candidate;
}

export function hasOneShotArgument(args: readonly unknown[]): boolean {
  try {
    return holdsOneShot(args, 0, new Set());
  } catch {
    // Nothing can be said of an argument whose getters throw.
    return false;
  }
}

function holdsOneShot(value: unknown, depth: number, seen: Set<object>): boolean {
  if (typeof value !== 'object' || value === null || seen.has(value)) return false;
  seen.add(value);
  if (isOneShot(value)) return true;
  const prototype: object | null = Object.getPrototypeOf(value);
  const isPlain = Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
  return isPlain && depth < DEEPEST && Object.values(value).some((part) => holdsOneShot(part, depth + 1, seen));
}

function isOneShot(value: Candidate): boolean {
  // Fastify wraps Node's request and response, as `raw`.
  const message = typeof value.raw?.pipe === 'function' ? value.raw : value;
  if (typeof message.headersSent === 'boolean') return message.headersSent;
  if (typeof message.httpVersion === 'string' && typeof message.method === 'string') {
    const hasBody = Number(message.headers?.['content-length']) > 0 || 'transfer-encoding' in Object(message.headers);
    return hasBody && value.body === undefined;
  }
  // A fetch Request or Response.
  if (typeof value.bodyUsed === 'boolean') return value.body !== null;
  const isIterator = typeof value.next === 'function' && Symbol.iterator in value;
  // An Observable has a `pipe` too, and can be subscribed to again.
  const isNodeStream = typeof value.pipe === 'function' && 'on' in value;
  return (
    isIterator ||
    isNodeStream ||
    Symbol.asyncIterator in value ||
    typeof (value.getReader ?? value.getWriter) === 'function'
  );
}
