/**
 * Makes `instanceof` hold for `type` when the ESM and CommonJS builds both load in one process and each has its own
 * copy of the class.
 */
export function brand(type: { prototype: object }, name: string): void {
  const mark = Symbol.for(`nestjs-firebreak.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: { prototype: object }, value: unknown): boolean {
      if (typeof value !== 'object' || value === null) return false;
      // A user's subclass inherits this method, and must not match its siblings.
      return this === type ? mark in value : Object.prototype.isPrototypeOf.call(this.prototype, value);
    },
  });
}

/** One value for the whole process, whichever build asks for it. */
export function processWide<T>(name: string, create: () => T): T {
  // In a Map, because after each test file Jest empties the objects on `globalThis`, which a late timer may still use.
  const holder = globalThis as Record<symbol, Map<string, unknown> | undefined>;
  const values = (holder[Symbol.for('nestjs-firebreak.process')] ??= new Map());
  if (!values.has(name)) values.set(name, create());
  return values.get(name) as T;
}
