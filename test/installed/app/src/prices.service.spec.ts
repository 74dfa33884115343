import { Test } from '@nestjs/testing';
import { CircuitBreakerModule, CircuitOpenError } from 'nestjs-firebreak';
import { CircuitBreakerTester, CircuitBreakerTestingModule } from 'nestjs-firebreak/testing';
import { PricesApi, PricesService } from './prices.service.js';

const api = { fetch: jest.fn() };

async function compile(...imports: NonNullable<Parameters<typeof Test.createTestingModule>[0]['imports']>) {
  const providers = [PricesService, { provide: PricesApi, useValue: api }];
  const module = await Test.createTestingModule({ imports, providers }).compile();
  return { module, prices: module.get(PricesService) };
}

beforeEach(() => void api.fetch.mockReset().mockResolvedValue(42));
afterEach(() => void jest.useRealTimers());

it('falls back with the testing module as its one import', async () => {
  const { prices } = await compile(CircuitBreakerTestingModule);
  api.fetch.mockRejectedValueOnce(new Error('down'));
  expect([await prices.estimate(), await prices.estimate()]).toEqual([40, 42]);
});

it('refuses calls in a state that the test chose', async () => {
  const { module, prices } = await compile(CircuitBreakerTestingModule);
  module.get(CircuitBreakerTester).setState('prices', 'open');
  await expect(prices.exact()).rejects.toBeInstanceOf(CircuitOpenError);
  expect(api.fetch).not.toHaveBeenCalled();
});

it('rehearses an outage with injected errors', async () => {
  const { module, prices } = await compile(CircuitBreakerTestingModule);
  const heal = module.get(CircuitBreakerTester).injectErrors('prices');
  expect(await prices.estimate()).toBe(40);
  heal();
  expect(await prices.estimate()).toBe(42);
});

it('times out and recovers under fake timers', async () => {
  jest.useFakeTimers({ doNotFake: ['nextTick'] });
  const breakers = { prices: { timeout: '2s', trip: { consecutiveFailures: 1 }, openFor: '1m' } };
  const { prices } = await compile(CircuitBreakerModule.forRoot({ breakers, logger: false }));
  api.fetch.mockReturnValueOnce(new Promise(() => {}));
  const hung = prices.estimate();
  await jest.advanceTimersByTimeAsync(2000);
  expect(await hung).toBe(40);
  await expect(prices.exact()).rejects.toBeInstanceOf(CircuitOpenError);
  await jest.advanceTimersByTimeAsync(60_000);
  expect(await prices.exact()).toBe(42);
});

it('protects a service made with new', async () => {
  api.fetch.mockRejectedValueOnce(new Error('down'));
  expect(await new PricesService(api).estimate()).toBe(40);
});
