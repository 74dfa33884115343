import cloneDeepWith from 'lodash/cloneDeepWith.js';
import { statusOfAnswer } from './unread-body.js';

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
    if (!isStream(part)) return isOpaque(Object.getPrototypeOf(part)) ? part : undefined;
    // An axios response points at its finished request, which is no part of the answer.
    isOneShot ||= !(key === 'request' && parent !== undefined && 'config' in parent && 'data' in parent);
    return null;
  }) as { value: unknown };
  return isOneShot ? undefined : copy;
}

function isStream(value: object): boolean {
  const { pipe, getStream } = value as { pipe?: unknown; getStream?: unknown };
  return (
    typeof (pipe ?? getStream) === 'function' ||
    Symbol.asyncIterator in value ||
    ('next' in value && Symbol.iterator in value) ||
    statusOfAnswer(value) !== undefined
  );
}

/** A copy would lack an instance's `#fields` and its methods would throw, so it is kept as it is. */
function isOpaque(prototype: object | null): boolean {
  if (prototype === null || prototype === Object.prototype || prototype === Array.prototype) return false;
  let found = hasPrivateFields.get(prototype);
  if (found === undefined) {
    found = /\.#[\w$]/.test(String(prototype.constructor)) || isOpaque(Object.getPrototypeOf(prototype));
    hasPrivateFields.set(prototype, found);
  }
  return found;
}
