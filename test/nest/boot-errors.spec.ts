import { describe, expect, it } from '@jest/globals';
import { Controller, Get, Injectable, Scope, UseInterceptors } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import {
  CircuitBreaker,
  CircuitBreakerInterceptor,
  CircuitBreakerSetupError,
  Fallback,
  InjectBreaker,
  Signal,
} from 'nestjs-firebreak';
import { outcomeOf } from '../support/calls.js';
import { boot, root } from './support.js';

async function problemsOf(metadata) {
  const error = await outcomeOf(boot(metadata));
  expect(error).toBeInstanceOf(CircuitBreakerSetupError);
  return error.problems;
}

it.each([
  [{ timout: '2s' }, 'timout is "2s": unknown option. Did you mean "timeout"?'],
  [{ retry: { atempts: 2 } }, 'retry.atempts is 2: unknown option. Did you mean "attempts"?'],
  [{ failureRate: 0.5 }, 'failureRate is 0.5: unknown option. Did you mean "trip.failureRate"?'],
  [{ tiemout: '2s' }, 'Did you mean "timeout"?'],
  [{ timeoutMs: 2000 }, 'Did you mean "timeout"?'],
  [{ open_for: '2s' }, 'Did you mean "openFor"?'],
  [{ resetTimeout: 9000 }, 'resetTimeout is 9000: unknown option. Use openFor'],
  [{ rollingCountTimeout: 9000 }, "Use window, such as '10s'"],
  [{ errorThresholdPercentage: 50 }, "Use trip: { failureRate: '50%' }"],
  [{ halfOpenAfter: 9000 }, 'Use openFor'],
  [{ retry: { maxAttempts: 2 } }, 'add one to a number of retries'],
  [{ slidingWindowSize: 12 }, 'Use window: { calls: 100 } for a number of calls'],
  [{ 'wait-duration-in-open-state': '9s' }, 'Use openFor'],
  [{ timeoutSeconds: 2 }, 'unknown option. Expected one of: timeout, '],
  [{ connectTimeout: 2000 }, 'unknown option. Expected one of: '],
  [{ maximumCalls: 20 }, 'unknown option. Expected one of: '],
  [{ retry: { minDelay: 20 } }, 'unknown option. Expected one of: attempts, '],
  [{ window: 12 }, "window is 12: that is 12 ms, which holds too few calls to judge by. Write { calls: 12 }, '12s'"],
  [{ window: '100' }, 'window is "100": that is 100 ms'],
  [
    { throttle: { window: 60 } },
    "throttle.window is 60: that is 60 ms, which holds too few calls to judge by. Write '60s'",
  ],
  [{ fallback: 'cached' }, 'fallback is "cached": use @Fallback()'],
  [{ key: 'tenant' }, 'key is "tenant": it belongs to a call'],
  [{ timeout: NaN }, 'timeout is NaN'],
  [{ timeout: Infinity }, 'timeout is Infinity'],
  [{ timeout: -1 }, 'timeout is -1: a duration cannot be negative'],
  [{ timeout: 0 }, 'timeout is 0'],
  [{ timeout: '' }, 'timeout is ""'],
  [{ timeout: null }, 'timeout is null'],
  [{ timeout: 'soon' }, 'timeout is "soon"'],
  [{ openFor: '30d' }, 'openFor is "30d": timers hold at most'],
  [{ minimumCalls: ' ' }, 'minimumCalls is " "'],
  [{ probes: 1.5 }, 'probes is 1.5: expected a whole number'],
  [{ critical: 'maybe' }, 'critical is "maybe": expected true or false'],
  [{ retry: 3 }, 'retry is 3: expected { attempts: 3 }'],
  [{ retry: { attempts: 0 } }, 'retry.attempts is 0'],
  [{ trip: { failureRate: 50 } }, "trip.failureRate is 50: a share is at most 1: write 0.5 or '50%'"],
  [{ trip: { failureRate: '150%' } }, 'trip.failureRate is "150%"'],
  [{ trip: {} }, 'trip is {}'],
  [{ trip: { slowCallRate: 0.5 } }, 'trip.slowCallDuration is missing'],
  [{ target: 'http://me:secret@a' }, 'target is "http://a"'],
  [{ target: [`http://me:${'secret'.repeat(50)}@a`] }, "target is [ 'http://a' ]"],
  [{ targets: [] }, 'targets is []: the list is empty'],
  [{ ignoreErrors: [undefined] }, 'ignoreErrors.0 is undefined: expected an error class'],
  [{ bulkhead: { maxQueued: 5 } }, 'bulkhead.maxConcurrent is missing'],
  [{ minimumCalls: 20, window: { calls: 10 } }, 'minimumCalls is 20, which window.calls (10) can never hold'],
  [{ trip: { slowCallRate: 1, slowCallDuration: '2s' }, timeout: '2s' }, 'trip.slowCallDuration is 2000 ms'],
  [{ trip: { slowCallRate: 1, slowCallDuration: '10s' } }, 'timeout (10000 ms) ends a call first'],
  [{ hedge: { after: '3s' }, timeout: '2s' }, 'hedge.after is 3000 ms, but timeout (2000 ms)'],
  [{ retry: { delay: '2s', maxDelay: '1s' } }, 'retry.delay is 2000 ms'],
  [{ recovery: { steps: ['50%', '10%'] } }, 'the shares must rise'],
])('the boot fails on %j, naming the breaker, the option and the value', async (api, text) => {
  const problems = await problemsOf({ imports: [root({ breakers: { api } })] });
  expect(problems).toEqual([expect.stringContaining(text)]);
  expect(problems[0]).toMatch(/^Breaker "api": /);
});

it.each(['12ms', 101, '500'])('the boot takes %j for a window', async (window) => {
  await expect(boot({ imports: [root({ breakers: { api: { window } } })] })).resolves.toBeDefined();
});

it('the default minimumCalls yields to a small window', async () => {
  await expect(boot({ imports: [root({ breakers: { api: { window: { calls: 5 } } } })] })).resolves.toBeDefined();
});

it('the boot reports every mistake at once, in options and in decorators', async () => {
  @Injectable({ scope: Scope.REQUEST })
  class Client {
    constructor(@InjectBreaker('mial') readonly mail) {}

    @CircuitBreaker('paymnets')
    async misspelt() {}

    @CircuitBreaker({ probes: -2, minimumCalls: 9, window: { calls: 3 } })
    async own() {}

    @CircuitBreaker('mail', { timeout: '1s' })
    async tooQuick() {}

    @CircuitBreaker('mail', { openFor: '1s' })
    async overreaching() {}

    @CircuitBreaker('mail')
    @Fallback()
    async list() {}

    listFalback() {}

    async bare(@Signal() _signal) {}
  }
  @Controller()
  class Routes {
    @Get()
    @UseInterceptors(CircuitBreakerInterceptor('mail', { deadline: 'never' }))
    get() {}
  }
  const breakers = { payments: { timeout: NaN }, mail: { trip: { slowCallRate: 0.5, slowCallDuration: '2s' } } };
  const problems = await problemsOf({
    imports: [root({ default: {}, defaults: { maxKeys: 0 }, breakers })],
    providers: [Client, { provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('inbound') }],
    controllers: [Routes],
  });
  const expected = [
    /default is \{\}.*Did you mean "defaults"/,
    /Defaults: maxKeys is 0/,
    /"payments": timeout is NaN/,
    /@InjectBreaker\(\) in Client.*"mial".*Did you mean "mail"/,
    /Client\.misspelt.*"paymnets".*Did you mean "payments"/,
    /"Client\.own": probes is -2/,
    /"Client\.own": minimumCalls is 9/,
    /"mail", in Client\.tooQuick: trip\.slowCallDuration is 2000 ms/,
    /"mail", in Client\.overreaching: openFor is "1s": .*whole breaker/,
    /Client\.list.*"mail".*no method "listFallback".*Did you mean "listFalback"/,
    /Client\.bare has @Signal\(\)/,
    /CircuitBreakerInterceptor\("mail"\): deadline is "never"/,
    /CircuitBreakerInterceptor\("inbound"\): There is no breaker named "inbound"/,
  ];
  expect(problems).toEqual(expect.arrayContaining(expected.map((pattern) => expect.stringMatching(pattern))));
  expect(problems).toHaveLength(expected.length);
});

it.each([
  ['value', (Type) => ({ useValue: new Type() })],
  ['factory', (Type) => ({ useFactory: () => new Promise((resolve) => setImmediate(resolve, new Type())) })],
])("the boot checks the class of a %s provider's instance", async (_, provider) => {
  class Client {
    @CircuitBreaker('apo')
    async get() {}
  }
  const problems = await problemsOf({ providers: [{ provide: 'client', ...provider(Client) }] });
  expect(problems).toEqual([expect.stringContaining('Did you mean "api"?')]);
});

it('refuses an interceptor that is bound without being called', async () => {
  @Controller()
  @UseInterceptors(CircuitBreakerInterceptor)
  class Routes {}
  expect(await problemsOf({ controllers: [Routes] })).toEqual([expect.stringContaining("Interceptor('name')")]);
});

it.each([
  ['useValue', (type) => ({ useValue: type })],
  ['useFactory', (type) => ({ useFactory: () => type })],
])("refuses an interceptor's class that is provided with %s", async (_, provider) => {
  const providers = [{ provide: APP_INTERCEPTOR, ...provider(CircuitBreakerInterceptor('api')) }];
  expect(await problemsOf({ providers })).toEqual([expect.stringMatching(/"api".*useClass/)]);
});

describe('a name in breakers', () => {
  @Injectable()
  class PricesService {
    @CircuitBreaker()
    async quote() {}

    @CircuitBreaker()
    async history() {}

    async byHand() {}
  }

  /** Imported, but in no module yet. */
  class PriceService {
    @CircuitBreaker()
    async quote() {}
  }

  async function warningsFor(name) {
    const warnings = [];
    const logger = { warn: (line) => warnings.push(line) };
    await boot({ imports: [root({ logger, breakers: { [name]: { timeout: '1s' } } })], providers: [PricesService] });
    return warnings;
  }

  it.each([
    ['PricesService.qoute', 'PricesService.quote'],
    ['PricesService.getHistory', 'PricesService.history'],
    ['PricesServcie.quote', 'PricesService.quote'],
    ['pricesService.quote', 'PricesService.quote'],
  ])('that misspells a method, as %s does, is warned of with the nearest', async (name, nearest) => {
    expect(await warningsFor(name)).toEqual([
      `Breaker "${name}" is defined, but no method has that name, so its options apply to none. Did you mean "${nearest}"?`,
    ]);
  });

  it.each([
    'PricesService.quote',
    'PricesService.quote#2',
    'PricesService.byHand',
    `${PriceService.name}.quote`,
    'ReportsService.quote',
    'prices.quote',
    'prices.example.com',
  ])('such as %s is not warned of', async (name) => {
    expect(await warningsFor(name)).toEqual([]);
  });
});
