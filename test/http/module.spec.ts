import { describe, expect, it } from '@jest/globals';
import { HttpModule, HttpService } from '@nestjs/axios';
import { Injectable, Module } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import axios from 'axios';
import { CircuitOpenError, InjectBreaker } from 'nestjs-firebreak';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { CircuitBreakerTester, CircuitBreakerTestingModule } from 'nestjs-firebreak/testing';
import { firstValueFrom } from 'rxjs';
import { HostTable } from '../../libs/circuit-breaker/src/http/host-table.js';
import { boot, closedAfterTest, compile, registryOf, root, successes } from '../nest/support.js';
import { outcomeOf } from '../support/calls.js';
import { app, dependency } from './support.js';

const direct = { proxy: false };
const get = (module, url) => firstValueFrom(module.get(HttpService).get(url, direct));

function warningLogger() {
  const warnings = [];
  return { warnings, logger: { log() {}, error() {}, warn: (line) => warnings.push(line) } };
}

describe.each([
  ['a plain HttpModule', () => HttpModule],
  ['register()', () => HttpModule.register({})],
  [
    'registerAsync()',
    () => HttpModule.registerAsync({ useFactory: () => new Promise((go) => setTimeout(go, 20, {})) }),
  ],
])('the HttpService of %s', (_name, httpModule) => {
  it('is protected in each of its ways, until the app closes', async () => {
    const { url, visits } = await dependency();
    const module = await boot({ imports: [root(), httpModule(), CircuitBreakerHttpModule.forRoot()] });
    const service = module.get(HttpService);
    await get(module, url);
    await firstValueFrom(service.post(url, 'a', direct));
    await firstValueFrom(service.request({ url, ...direct }));
    await service.axiosRef(url, direct);
    await service.axiosRef.put(url, 'b', direct);
    expect(visits.map(({ method, body }) => method + body)).toEqual(['GET', 'POSTa', 'GET', 'GET', 'PUTb']);
    expect(successes(module, 'http')).toBe(5);

    registryOf(module).get('http').forceOpen();
    await expect(get(module, url)).rejects.toThrow(CircuitOpenError);
    await module.close();
    expect((await get(module, url)).status).toBe(200);
  });

  it('shares nothing with another app that imports the same module', async () => {
    const { url } = await dependency();
    const shared = httpModule();
    const start = () => boot({ imports: [root(), shared, CircuitBreakerHttpModule.forRoot()] });
    const [first, second] = [await start(), await start()];
    for (const module of [first, second, second]) await get(module, url);
    expect([successes(first, 'http'), successes(second, 'http')]).toEqual([1, 2]);
    await first.close();
    await get(second, url);
    expect(successes(second, 'http')).toBe(3);
  });

  it("is protected in another provider's onModuleInit", async () => {
    const { url } = await dependency();
    @Injectable()
    class Early {
      constructor(readonly http: HttpService) {}
      onModuleInit = () => firstValueFrom(this.http.get(url, direct));
    }
    @Module({ imports: [httpModule()], providers: [Early] })
    class Feature {}
    expect(successes(await boot({ imports: [Feature, root(), CircuitBreakerHttpModule] }), 'http')).toBe(1);
  });

  it('runs the interceptors that a constructor adds, and is still protected', async () => {
    const { url, visits } = await dependency();
    @Injectable()
    class Signer {
      constructor({ axiosRef: { interceptors } }: HttpService) {
        const id = interceptors.request.use(async (config) => ({ ...config, url: `${config.url}/signed` }));
        closedAfterTest({ close: () => interceptors.request.eject(id) });
      }
    }
    const module = await boot({ imports: [root(), httpModule(), CircuitBreakerHttpModule], providers: [Signer] });
    await get(module, url);
    expect([visits[0].url, successes(module, 'http')]).toEqual(['/signed', 1]);
  });

  it('is protected by protect() from a factory on, with no warning and no change to the default instance', async () => {
    const { url } = await dependency();
    const { logger, warnings } = warningLogger();
    const useFactory = async (http, service) => {
      const { axiosRef } = http.protect(service);
      await axiosRef.get(url, direct);
      return { axiosRef };
    };
    const module = await boot({
      imports: [root({ logger }), httpModule(), CircuitBreakerHttpModule],
      providers: [{ provide: 'client', inject: [CircuitBreakerHttp, HttpService], useFactory }],
    });
    await module.get('client').axiosRef.get(url, direct);
    await get(module, url);
    await axios.get(url, direct);
    expect([successes(module, 'http'), warnings]).toEqual([3, []]);
  });

  it('is protected by protect() in a lazily loaded module', async () => {
    const { url } = await dependency();
    @Injectable()
    class Reports {
      constructor(
        http: CircuitBreakerHttp,
        readonly service: HttpService,
      ) {
        http.protect(service);
      }
    }
    @Module({ imports: [httpModule()], providers: [Reports] })
    class Lazy {}
    const module = await boot({ imports: [root(), CircuitBreakerHttpModule] });
    const lazy = await module.get(LazyModuleLoader).load(() => Lazy, { logger: false });
    await firstValueFrom(lazy.get(Reports).service.get(url, direct));
    expect(successes(module, 'http')).toBe(1);
  });
});

describe('an axiosRef that a constructor or a factory keeps', () => {
  async function keep(httpModule) {
    @Injectable()
    class Keeper {
      readonly axios;
      constructor(service: HttpService) {
        this.axios = service.axiosRef;
      }
    }
    @Injectable()
    class Caller {
      constructor(readonly service: HttpService) {}
    }
    const { logger, warnings } = warningLogger();
    const factory = { provide: 'client', inject: [HttpService], useFactory: ({ axiosRef }) => axiosRef };
    const imports = [root({ logger }), httpModule, CircuitBreakerHttpModule];
    const withGetter = () => ({
      get token() {
        throw new Error('The boot must not run a getter.');
      },
    });
    const lazy = { provide: 'lazy', inject: [HttpService], useFactory: withGetter };
    const module = await boot({ imports, providers: [Keeper, Caller, factory, lazy] });
    return { module, warnings, kept: [module.get(Keeper).axios, module.get('client')] };
  }

  it.each([
    ['register()', () => HttpModule.register({})],
    ['registerAsync()', () => HttpModule.registerAsync({ useFactory: async () => ({}) })],
  ])('is protected if it comes from %s', async (_name, httpModule) => {
    const { url } = await dependency();
    const { module, warnings, kept } = await keep(httpModule());
    for (const each of kept) await each.get(url, direct);
    expect([successes(module, 'http'), warnings]).toEqual([2, []]);
  });

  it('is named in a warning if it is the default instance of axios', async () => {
    const { warnings } = await keep(HttpModule);
    expect(warnings).toEqual([
      expect.stringMatching(/^Keeper keeps .*not protected.*protect\(httpService\)\.axiosRef/),
      expect.stringMatching(/^client keeps/),
    ]);
  });
});

describe('CircuitBreakerHttpModule', () => {
  it("leaves axios's default instance and the global fetch alone, while the service still follows that instance", async () => {
    const { url, visits } = await dependency();
    const before = { fetch, adapter: axios.defaults.adapter };
    const module = await boot({ imports: [root(), HttpModule, CircuitBreakerHttpModule.forRoot()] });
    expect({ fetch, adapter: axios.defaults.adapter }).toEqual(before);
    expect(axios.interceptors.request.handlers).toEqual([]);
    await axios.get(url, direct);
    expect(successes(module, 'http')).toBe(0);

    const id = axios.interceptors.request.use((config) => (config.headers.set('x-late', 'yes'), config));
    await get(module, url).finally(() => axios.interceptors.request.eject(id));
    expect(visits[1].headers['x-late']).toBe('yes');
    expect(successes(module, 'http')).toBe(1);
  });

  it('works in a testing module that is only compiled, with injected faults', async () => {
    const { url, visits } = await dependency();
    const module = await compile({ imports: [CircuitBreakerTestingModule, HttpModule, CircuitBreakerHttpModule] });
    module.get(CircuitBreakerTester).injectErrors('http');
    await expect(get(module, url)).rejects.toThrow();
    expect(visits).toEqual([]);
  });

  it('protects the shutdown hooks of every module, also when they run in the order of Nest 10', async () => {
    const { url } = await dependency();
    const outcomes = [];
    @Injectable()
    class Goodbye {
      constructor(readonly http: HttpService) {}
      onApplicationShutdown = async () => outcomes.push(await outcomeOf(firstValueFrom(this.http.get(url, direct))));
    }
    @Module({ imports: [HttpModule], providers: [Goodbye] })
    class Feature {}
    for (const isGlobalFirst of [false, true]) {
      const module = await boot({ imports: [root(), CircuitBreakerHttpModule, Feature] });
      registryOf(module).get('http').forceOpen();
      if (isGlobalFirst) module.get(CircuitBreakerHttpModule).onApplicationShutdown();
      await module.close();
      expect(outcomes.pop()).toBeInstanceOf(CircuitOpenError);
      expect((await get(module, url)).status).toBe(200);
    }
  });

  it('defines the breaker http, which can be injected', async () => {
    @Injectable()
    class Watcher {
      constructor(@InjectBreaker('http') readonly breaker) {}
    }
    const module = await boot({ imports: [root(), CircuitBreakerHttpModule], providers: [Watcher] });
    registryOf(module).reconfigure({ breakers: {} });
    expect(module.get(Watcher).breaker).toBe(registryOf(module).get('http'));
  });

  it('takes its options from a factory', async () => {
    const { url, host } = await dependency();
    const useFactory = async () => ({ hosts: { [host]: 'api' } });
    const module = await boot({ imports: [root(), CircuitBreakerHttpModule.forRootAsync({ useFactory })] });
    await module.get(CircuitBreakerHttp).fetch(url);
    expect(successes(module)).toBe(1);
  });

  it.each([
    [{ hosts: { 'a.localhost': 'apj' } }, /"a.localhost".*"apj".*"api"/],
    [{ hosts: { 'https://a.localhost': 'api' } }, /https:\/\/a.localhost.*no scheme or query/],
    [{ hosts: { 'a.localhost/a/*': 'api' } }, /a\.localhost\/a\/\*/],
    [{ hosts: { 'a.localhost/a/:id': 'api' } }, /:id/],
    [{ hosts: { 'a.localhost': true } }, /or false for no breaker/],
    [{ globalFetch: 'maybe' }, /globalFetch is "maybe"/],
    [{ hosts: { 'a.*.localhost': 'api' } }, /a\.\*\.localhost/],
    [{ hosts: { 'a.localhost:99999': 'api' } }, /99999/],
    [{ hosts: { 'a.localhost': {} } }, /expected a breaker's name/],
    [{ deadlineHeader: 'time left' }, /deadlineHeader is "time left"/],
    [{ host: {} }, /hosts/],
  ])('fails the boot for %j', async (options, message) => {
    await expect(boot({ imports: [root(), CircuitBreakerHttpModule.forRoot(options)] })).rejects.toThrow(message);
  });

  it('fails the boot without the root module, or when it is imported twice', async () => {
    await expect(boot({ imports: [CircuitBreakerHttpModule] })).rejects.toThrow('Add CircuitBreakerModule.forRoot()');
    const twice = [CircuitBreakerHttpModule.forRoot(), CircuitBreakerHttpModule.forRoot({ hosts: {} })];
    await expect(boot({ imports: [root(), ...twice] })).rejects.toThrow('imported twice');
  });

  it('protects an instance once, and refuses what is none', async () => {
    const { url } = await dependency();
    const { http, axios, service, totals } = await app();
    await http.protect(axios).get(url);
    await http.protect(service.axiosRef).get(url);
    await firstValueFrom(http.protect(service).get(url));
    expect(totals('http').successes).toBe(3);
    expect(() => http.protect({ axiosRef: axios })).toThrow('expected an axios instance');
  });
});

describe('hosts', () => {
  it.each([
    ['1/', 'a.localhost:81'],
    ['@b.localhost/', 'b.localhost'],
  ])('tell an address that goes on with %s from the origin before it', async (rest, key) => {
    const { axios, registry } = await app();
    const adapter = async (config) => ({ status: 200, headers: {}, config });
    for (const url of ['http://a.localhost:8', `http://a.localhost:8${rest}`]) await axios.get(url, { adapter });
    expect(registry.get('http').forKey(key).snapshot().totals.successes).toBe(1);
  });

  const patterns = ['A.localhost', 'a.localhost:81', 'b.localhost:443', '*.localhost', '*.x.localhost', '[::1]:81'];
  const table = new HostTable([...patterns, 'bücher.localhost'].map((pattern) => [pattern, pattern]));

  it.each([
    ['https://a.localhost/x', 'A.localhost'],
    ['http://user:secret@a.localhost:81', 'a.localhost:81'],
    ['http://a.localhost:82', undefined],
    ['https://b.localhost', 'b.localhost:443'],
    ['http://b.localhost', '*.localhost'],
    ['http://c.d.x.localhost', '*.x.localhost'],
    ['http://x.localhost', '*.localhost'],
    ['http://ax.localhost', '*.localhost'],
    ['http://localhost', undefined],
    ['http://[::1]:81', '[::1]:81'],
    ['http://bücher.localhost', 'bücher.localhost'],
  ])('match %s with %s', (url, pattern) => {
    expect(table.get(new URL(url))[0]?.value).toBe(pattern);
  });
});
