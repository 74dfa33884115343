import { expect, it, jest } from '@jest/globals';
import { processWide } from './brand.js';
import { CallTimeoutError, CircuitBreakerError, CircuitOpenError } from './errors.js';

it('a subclass matches its parents and not its siblings', () => {
  class First extends CircuitOpenError {}
  class Second extends CircuitOpenError {}
  const error = new First('api', 'open', 1);
  const types = [First, CircuitOpenError, CircuitBreakerError, Second, CallTimeoutError];
  expect(types.map((type) => error instanceof type)).toEqual([true, true, true, false, false]);
});

it("making an error leaves the process's stack trace limit as it was", () => {
  const { stackTraceLimit } = Error;
  expect(new CallTimeoutError('api', 5).stack).toMatch(/^CallTimeoutError: .*"api".*may still complete/);
  expect(Error.stackTraceLimit).toBe(stackTraceLimit);
});

it('two copies of the library recognise the same errors and share their process-wide values', async () => {
  jest.resetModules();
  const [errors, brand] = [await import('./errors.js'), await import('./brand.js')];
  expect(errors.CircuitOpenError).not.toBe(CircuitOpenError);
  expect(new errors.CircuitOpenError('api', 'open', 1) instanceof CircuitOpenError).toBe(true);
  expect(brand.processWide('spec', () => ({}))).toBe(processWide('spec', () => ({})));
});
