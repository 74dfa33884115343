// Finds arguments that an attempt uses up, so that another attempt would send an empty body or write a response twice.
import { isEmptyObject } from 'es-toolkit';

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
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || seen.has(value)) return false;
  seen.add(value);
  // Fastify wraps Node's request and response, as `raw`.
  const { raw, body }: Candidate = value;
  const message: Candidate = typeof raw?.pipe === 'function' ? raw : value;
  if (typeof message.headersSent === 'boolean') return message.headersSent;
  if (typeof message.httpVersion === 'string' && typeof message.method === 'string') return isUnparsed(message, body);
  if (isOneShot(value)) return true;
  return isData(value, depth) && Object.values(value).some((part) => holdsOneShot(part, depth + 1, seen));
}

/** Whether the handler has to read the request's body itself. Express 4 leaves `{}` where it has parsed nothing. */
function isUnparsed({ headers = {} }: Candidate, body: unknown): boolean {
  const hasBody = Number(headers['content-length']) > 0 || 'transfer-encoding' in headers;
  return hasBody && (body === undefined || isEmptyObject(body));
}

function isOneShot(value: Candidate): boolean {
  // A fetch Request or Response.
  if (typeof value.bodyUsed === 'boolean') return value.body !== null;
  const isIterator = typeof value.next === 'function' && Symbol.iterator in value;
  // An Observable has a `pipe` too, and can be subscribed to again.
  const isNodeStream = typeof value.pipe === 'function' && 'on' in value;
  const isWebStream = typeof (value.getReader ?? value.getWriter) === 'function';
  return isIterator || isNodeStream || isWebStream || Symbol.asyncIterator in value;
}

/**
 * An argument may be an instance that holds data, such as a DTO or an SDK's command. Emitters and the instances
 * further in are taken for connections and services, whose sockets no attempt uses up.
 */
function isData(value: object, depth: number): boolean {
  if (depth === 1 && !('on' in value)) return true;
  const prototype: object | null = Object.getPrototypeOf(value);
  return depth < DEEPEST && (Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null);
}
