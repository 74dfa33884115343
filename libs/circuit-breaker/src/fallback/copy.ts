import cloneDeepWith from 'lodash/cloneDeepWith.js';
import { statusOfAnswer } from '../classify/unread-body.js';

const AXIOS_FIELDS = ['data', 'status', 'statusText', 'headers', 'config'];
/** `this.#field`, or the helper that TypeScript, SWC, Babel or esbuild writes for it when the target is before ES2022. */
const PRIVATE_FIELD = /\.#[\w$]|class_?private_?field|__private[GS]et/i;

const hasPrivateFields = new WeakMap<object, boolean>();

/**
 * A deep copy that keeps classes, so that a serializer still hides what it should.
 * `undefined` if the value holds something that can be read only once.
 */
export function copyOf(value: unknown): { value: unknown } | undefined {
  let isOneShot = false;
  // Wrapped, because lodash keeps what it cannot copy (a URL, a function) only below the top.
  const copy = cloneDeepWith({ value }, (part: unknown, key, parent?: object) => {
    if (typeof part !== 'object' || part === null) return undefined;
    if (Buffer.isBuffer(part)) return Buffer.from(part);
    // An axios response points at its request and, through `config`, at live sockets. Neither is part of the answer.
    if (key === 'request' && isAxiosResponse(parent!)) return null;
    if (key === 'config' && isAxiosResponse(parent!)) return { ...part };
    isOneShot ||= isStream(part);
    // Once the copy is of no use, it is not worth walking further.
    return isOneShot || isOpaque(Object.getPrototypeOf(part)) ? part : undefined;
  }) as { value: unknown };
  return isOneShot ? undefined : copy;
}

function isAxiosResponse(value: object): boolean {
  return AXIOS_FIELDS.every((field) => field in value);
}

function isStream(value: object): boolean {
  const { pipe, getStream, next } = value as Record<string, unknown>;
  return (
    typeof (pipe ?? getStream) === 'function' ||
    Symbol.asyncIterator in value ||
    (typeof next === 'function' && Symbol.iterator in value) ||
    statusOfAnswer(value) !== undefined
  );
}

/** A copy would lack an instance's `#fields` and its methods would throw, so it is kept as it is. */
function isOpaque(prototype: object | null): boolean {
  if (prototype === null || prototype === Object.prototype || prototype === Array.prototype) return false;
  let found = hasPrivateFields.get(prototype);
  if (found === undefined) {
    found = PRIVATE_FIELD.test(String(prototype.constructor)) || isOpaque(Object.getPrototypeOf(prototype));
    hasPrivateFields.set(prototype, found);
  }
  return found;
}
