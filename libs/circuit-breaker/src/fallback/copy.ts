import { cloneDeepWith } from 'es-toolkit/object/cloneDeepWith';
import { types } from 'node:util';
import { statusOfAnswer } from '../classify/unread-body.js';

const AXIOS_FIELDS = ['data', 'status', 'statusText', 'headers', 'config'];
/** `this.#field`, or the helper that TypeScript, SWC, Babel or esbuild writes for it when the target is before ES2022. */
const PRIVATE_FIELD = /\.#[\w$]|class_?private_?field|__private[GS]et/i;

const COPIED_BUILT_INS = new Set<unknown>([Date, Map, Set, RegExp]);

const hasPrivateFields = new WeakMap<object, boolean>();

/**
 * A deep copy that keeps classes, so that a serializer still hides what it should.
 * `undefined` if the value holds something that can be read only once.
 */
export function copyOf(value: unknown): { value: unknown } | undefined {
  let isOneShot = false;
  let copies = new Map<object, object>();
  const replacements = new Map<unknown, unknown>();
  const copy = cloneDeepWith(value, (part: unknown, _key, _root, copiesSoFar) => {
    copies = copiesSoFar;
    if (typeof part !== 'object' || part === null) return undefined;
    if (replacements.has(part)) return replacements.get(part);
    if (Buffer.isBuffer(part)) return Buffer.from(part);
    // An axios response points at its request and, through `config`, at live sockets. Neither is part of the answer.
    if (isAxiosResponse(part)) replacements.set(part.request, null).set(part.config, { ...part.config });
    isOneShot ||= isStream(part);
    // Once the copy is of no use, it is not worth walking further.
    return isOneShot || isExtendedBuiltIn(part) || isOpaque(Object.getPrototypeOf(part)) ? part : undefined;
  });
  if (isOneShot) return undefined;
  // es-toolkit makes a plain array of a subclass, and takes a "__proto__" key in parsed JSON for the prototype.
  for (const [original, each] of copies) Object.setPrototypeOf(each, Object.getPrototypeOf(original));
  return { value: copy };
}

function isAxiosResponse(value: object): value is { request?: unknown; config: object } {
  return AXIOS_FIELDS.every((field) => field in value);
}

/** A copy of an error, or of a subclass of a built-in class, would lack its own state, so it is kept as it is. */
function isExtendedBuiltIn(value: object): boolean {
  const isBuiltIn = types.isDate(value) || types.isMap(value) || types.isSet(value) || types.isRegExp(value);
  return isBuiltIn ? !COPIED_BUILT_INS.has(value.constructor) : value instanceof Error;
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
