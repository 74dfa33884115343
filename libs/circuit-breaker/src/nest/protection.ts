// What the decorators record about a class, for the wrapper and for the checks at boot.
import 'reflect-metadata';
import type { AnyFunction, Kind } from '../adapters/protected-function.js';
import type { Problems } from '../config/problems.js';
import type { Layer } from '../config/schema.js';

const PROTECTIONS = Symbol.for('nestjs-firebreak.protections');
const DEPENDENCIES = Symbol.for('nestjs-firebreak.dependencies');

/** All that the decorators on one method said. Options are kept as written, and validated by each app. */
export interface Protection {
  readonly prototype: object;
  readonly method: string | symbol;
  signalIndex?: number;
  targetIndex?: number;
  /** The innermost comes first. There are two only when another decorator wraps the method between ours. */
  readonly wrappers: Wrapper[];
}

/** One function of ours around the method. */
export interface Wrapper {
  readonly protection: Protection;
  /** What it calls: the method, inside the decorators below. */
  readonly fn: AnyFunction;
  replacement?: AnyFunction;
  kind: Kind;
  breaker?: { readonly name: string | undefined; readonly options: unknown };
  fallback?: { readonly answer: unknown; readonly options: unknown } | undefined;
}

/** A class's need of a named breaker, other than through a decorated method. */
export interface Dependency {
  readonly name: string;
  readonly interceptor?: { parseCallOptions(problems: Problems): Layer };
}

export function protectionOf(prototype: object, method: string | symbol): Protection {
  const own: Protection[] = Reflect.getOwnMetadata(PROTECTIONS, prototype) ?? [];
  let protection = own.find((each) => each.method === method);
  if (protection === undefined) {
    own.push((protection = { prototype, method, wrappers: [] }));
    Reflect.defineMetadata(PROTECTIONS, own, prototype);
  }
  return protection;
}

/** The decorated methods of a prototype and of those that it inherits from. */
export function protectionsOf(prototype: object | null): Protection[] {
  if (prototype === null || prototype === Object.prototype) return [];
  return [
    ...(Reflect.getOwnMetadata(PROTECTIONS, prototype) ?? []),
    ...protectionsOf(Object.getPrototypeOf(prototype)),
  ];
}

export function addDependency(type: object, dependency: Dependency): void {
  Reflect.defineMetadata(DEPENDENCIES, [...dependenciesOf(type), dependency], type);
}

export function dependenciesOf(type: object): readonly Dependency[] {
  return Reflect.getMetadata(DEPENDENCIES, type) ?? [];
}
