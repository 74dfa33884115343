import { runInThisContext } from 'node:vm';

/**
 * Under Jest, Node's own errors fail `instanceof Error`, so some SDKs replace them with errors that no user would see.
 * This makes them pass, for the rest of the spec file.
 */
export function shareErrorsWithNode(): void {
  const NodeError = runInThisContext('Error') as ErrorConstructor;
  Object.defineProperty(Error, Symbol.hasInstance, {
    value(this: ErrorConstructor, value: unknown): boolean {
      return Function.prototype[Symbol.hasInstance].call(this, value) || (this === Error && value instanceof NodeError);
    },
  });
}
