import { Module, type INestApplicationContext, type ModuleMetadata, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerModule, type CircuitBreakerModuleOptions } from 'nestjs-firebreak';

/** One awaited operation. `index` counts up, for cases that rotate over many things. */
export type Operation = (index: number) => unknown;

/** Prepares an operation. Each case runs in a process of its own. */
export type Case = () => Operation | Promise<Operation>;

export async function work(): Promise<number> {
  return 1;
}

/** The wait between two requests of a quiet server. */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Lets the event loop turn after every 16 operations. A caller that never did would be slowed down as spinning. */
export function withBreaks(operation: () => Promise<unknown>): Operation {
  return (index) => (index % 16 === 0 ? operation().then(nextTurn) : operation());
}

export async function fail(): Promise<never> {
  throw new Error('down');
}

/** Errors are made once, since their stack traces would cost more than any breaker. */
function throwing(fields: object): () => Promise<never> {
  const error = Object.assign(new Error('The call failed.'), fields);
  return async () => {
    throw error;
  };
}

export const notFound = throwing({ status: 404 });
export const reset = throwing({ code: 'ECONNRESET' });

export async function* values(count: number): AsyncGenerator<number> {
  for (let value = 0; value < count; value++) yield value;
}

export async function readAll(stream: AsyncIterable<unknown>): Promise<void> {
  for await (const value of stream) void value;
}

export function ignore(): void {}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

export function rotate(operations: Operation[]): Operation {
  return (index) => operations[index % operations.length]!(index);
}

export function moduleWith(metadata: ModuleMetadata): Type {
  @Module(metadata)
  class BenchModule {}
  return BenchModule;
}

export function boot(
  metadata: ModuleMetadata,
  options: CircuitBreakerModuleOptions = {},
): Promise<INestApplicationContext> {
  const imports = [CircuitBreakerModule.forRoot({ logger: false, ...options }), ...(metadata.imports ?? [])];
  return NestFactory.createApplicationContext(moduleWith({ ...metadata, imports }), {
    logger: false,
    abortOnError: false,
  });
}

/** A class with source text of its own, so that V8 can share nothing between two of them. */
export function distinctClass(index: number, decorator?: MethodDecorator): Type<{ call(): Promise<number> }> {
  const source = `return class Service${index} { field${index} = ${index}; async call() { return this.field${index}; } }`;
  const type = new Function(source)() as Type<{ call(): Promise<number> }>;
  const descriptor = Object.getOwnPropertyDescriptor(type.prototype, 'call')!;
  decorator?.(type.prototype, 'call', descriptor);
  Object.defineProperty(type.prototype, 'call', descriptor);
  return type;
}
