import 'reflect-metadata';
import { Test } from '@nestjs/testing';
import { CircuitBreakerModule, CircuitOpenError } from 'nestjs-firebreak';
import { CircuitBreakerTester, CircuitBreakerTestingModule } from 'nestjs-firebreak/testing';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { PricesApi, PricesService } from '../dist/prices.service.js';

const api = { fetch: vi.fn() };
let prices, tester;

beforeEach(async () => {
  vi.useFakeTimers();
  api.fetch.mockReset().mockResolvedValue(42);
  const root = CircuitBreakerModule.forRoot({ breakers: { prices: { timeout: '2s' } }, logger: false });
  const providers = [PricesService, { provide: PricesApi, useValue: api }];
  const module = await Test.createTestingModule({ imports: [root, CircuitBreakerTestingModule], providers }).compile();
  [prices, tester] = [module.get(PricesService), module.get(CircuitBreakerTester)];
});
afterEach(() => void vi.useRealTimers());

it('refuses any number of calls while open, and recovers when the clock has moved a minute', async () => {
  tester.setState('prices', 'open');
  for (let call = 0; call < 100; call++) await expect(prices.exact()).rejects.toBeInstanceOf(CircuitOpenError);
  expect(api.fetch).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(await prices.exact()).toBe(42);
});

it('rehearses an outage with injected errors', async () => {
  const heal = tester.injectErrors('prices');
  expect(await prices.estimate()).toBe(40);
  heal();
  expect(await prices.estimate()).toBe(42);
});

it('runs injected latency into the timeout', async () => {
  tester.injectLatency('prices', { delay: '5s' });
  const slow = prices.estimate();
  await vi.advanceTimersByTimeAsync(2000);
  expect(await slow).toBe(40);
});
