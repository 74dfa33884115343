import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Injectable, Module } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry, InjectBreaker, Signal } from 'nestjs-firebreak';
import { never, outcomeOf, pass, play } from '../support/calls.js';
import { boot, compile, registryOf, root, successes } from './support.js';

afterEach(() => void jest.useRealTimers());

/** The limit at which a call that hangs is cut off. */
async function timeoutOf(call) {
  jest.useFakeTimers();
  const outcome = outcomeOf(call());
  await pass(60_000);
  return (await outcome).timeoutMs;
}

describe('forRoot', () => {
  it('needs no argument', async () => {
    class Client {
      @CircuitBreaker()
      async hang(@Signal() _signal?) {
        return never();
      }
    }
    const client = (await boot({ imports: [CircuitBreakerModule.forRoot()], providers: [Client] })).get(Client);
    expect(await timeoutOf(() => client.hang())).toBe(10_000);
  });

  it('is refused a second time', async () => {
    await expect(compile({ imports: [root(), root()] })).rejects.toThrow('imported twice');
  });
});

describe('forRootAsync', () => {
  it("reads the environment's text through ConfigService, and inherits what is unset", async () => {
    const env = { FAILURES: '2', TIMEOUT: '1500', RETRY: 'false', OBSERVE: 'false', OPEN_FOR: ' 30s ' };
    const breakers = CircuitBreakerModule.forRootAsync({
      imports: [ConfigModule.forRoot({ ignoreEnvFile: true, load: [() => env] })],
      inject: [ConfigService],
      useFactory: (config: ConfigService) => ({
        logger: false,
        defaults: {
          retry: true,
          timeout: config.get('TIMEOUT'),
          trip: { consecutiveFailures: config.get('FAILURES') },
        },
        breakers: {
          api: {
            timeout: config.get('UNSET'),
            trip: { failureRate: config.get('UNSET') },
            window: { calls: config.get('UNSET') },
            retry: config.get('RETRY'),
            observeOnly: config.get('OBSERVE'),
            openFor: config.get('OPEN_FOR'),
          },
        },
      }),
    });
    const api = registryOf(await boot({ imports: [breakers] })).get('api');
    expect(await timeoutOf(() => api.execute(never))).toBe(1500);
    await play(api, 'F S');
    expect(api.snapshot()).toMatchObject({ state: 'open', retryAfterMs: 30_000, totals: { retries: 0, rejected: 1 } });
  });

  @Injectable()
  class Settings {
    @CircuitBreaker('api')
    async load() {
      return { breakers: { api: { timeout: '2s' } } };
    }

    @CircuitBreaker('api')
    async hang() {
      return never();
    }

    createCircuitBreakerOptions() {
      return this.load();
    }
  }
  @Module({ providers: [Settings], exports: [Settings] })
  class SettingsModule {}

  it.each([
    ['useFactory', { imports: [SettingsModule], inject: [Settings], useFactory: (settings) => settings.load() }],
    ['useExisting', { imports: [SettingsModule], useExisting: Settings }],
    ['useClass', { useClass: Settings }],
  ])('can get its options from a protected method, with %s', async (_, options) => {
    const app = await boot({ imports: [CircuitBreakerModule.forRootAsync(options)] });
    expect(successes(app)).toBe(1);
    expect(await timeoutOf(() => app.get(Settings).hang())).toBe(2000);
  });

  it('has applied its options before anything is injected', async () => {
    @Injectable()
    class User {
      readonly names;
      constructor(
        registry: CircuitBreakerRegistry,
        @InjectBreaker('api') readonly api,
      ) {
        this.names = registry.list().map(({ name }) => name);
      }
    }
    const useFactory = () => new Promise((resolve) => setImmediate(resolve, { breakers: { api: {}, other: {} } }));
    const app = await compile({ imports: [CircuitBreakerModule.forRootAsync({ useFactory })], providers: [User] });
    expect(app.get(User).names.sort()).toEqual(['api', 'other']);
    expect(app.get(User).api).toBe(registryOf(app).get('api'));
  });

  it("fails the boot with its factory's error", async () => {
    const failing = CircuitBreakerModule.forRootAsync({ useFactory: () => Promise.reject(new Error('no vault')) });
    await expect(compile({ imports: [failing] })).rejects.toThrow('no vault');
  });
});

describe('forFeature', () => {
  const feature = (breakers) => CircuitBreakerModule.forFeature({ breakers });

  it.each([
    ['forRoot', (options) => CircuitBreakerModule.forRoot(options)],
    ['forRootAsync', (options) => CircuitBreakerModule.forRootAsync({ useFactory: async () => options })],
  ])('adds breakers for the whole app, which inherit the defaults of %s', async (_, rootWith) => {
    @Module({ imports: [feature({ mail: {} })] })
    class Mail {}
    @Injectable()
    class Elsewhere {
      constructor(@InjectBreaker('mail') readonly mail) {}
    }
    const imports = [Mail, feature({ sms: {} }), rootWith({ defaults: { timeout: '4s' } })];
    const app = await boot({ imports, providers: [Elsewhere] });
    expect(registryOf(app).has('sms')).toBe(true);
    expect(await timeoutOf(() => app.get(Elsewhere).mail.execute(never))).toBe(4000);
  });

  it('refuses a name that the root or another feature has, and defaults', async () => {
    await expect(compile({ imports: [root(), feature({ api: {} })] })).rejects.toThrow('"api" is defined twice');
    const twice = [feature({ mail: {} }), feature({ mail: {} })];
    await expect(compile({ imports: [root(), ...twice] })).rejects.toThrow('"mail" is defined twice');
    const defaults = CircuitBreakerModule.forFeature({ defaults: {} });
    await expect(compile({ imports: [root(), defaults] })).rejects.toThrow('Set defaults in forRoot()');
  });
});

describe('options', () => {
  it("of two methods on one breaker stay apart, over the breaker's and the defaults", async () => {
    class Client {
      @CircuitBreaker('api', { timeout: '1s' })
      async quick() {
        return never();
      }

      @CircuitBreaker('api', { idempotent: true })
      async usual() {
        return never();
      }

      @CircuitBreaker({ probes: 2 })
      async own() {
        return never();
      }
    }
    const imports = [root({ defaults: { timeout: '3s' }, breakers: { api: { timeout: '2s' } } })];
    const client = (await boot({ imports, providers: [Client] })).get(Client);
    const timeouts = [];
    for (const method of ['quick', 'usual', 'own', 'quick']) timeouts.push(await timeoutOf(() => client[method]()));
    expect(timeouts).toEqual([1000, 2000, 3000, 1000]);
  });

  it('of retry merge field by field through every level', async () => {
    const startedAt = [];
    class Client {
      @CircuitBreaker('api', { retry: { attempts: 4 } })
      async get() {
        startedAt.push(performance.now());
        throw new Error('down');
      }
    }
    const rules = { defaults: { retry: { delay: '1s', jitter: false } }, breakers: { api: { retry: { factor: 3 } } } };
    const client = (await boot({ imports: [root(rules)], providers: [Client] })).get(Client);
    await timeoutOf(() => client.get());
    expect(startedAt.map((at) => at - startedAt[0])).toEqual([0, 1000, 4000, 13_000]);
  });

  it('of trip and lists are replaced whole', async () => {
    const defaults = { trip: { consecutiveFailures: 1 }, ignoreErrors: [Error] };
    const breakers = { api: { trip: { failureCount: 3 }, ignoreErrors: [] } };
    const api = registryOf(await boot({ imports: [root({ defaults, breakers })] })).get('api');
    await play(api, 'F F');
    expect(api.state).toBe('closed');
    await play(api, 'F');
    expect(api.state).toBe('open');
  });
});
