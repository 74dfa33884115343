import { describe, expect, it } from 'vitest';
import { HttpModule, HttpService } from '@nestjs/axios';
import { Injectable, Module } from '@nestjs/common';
import axios from 'axios';
import { CircuitOpenError, InjectBreaker } from 'nestjs-firebreak';
import { CircuitBreakerHttp, CircuitBreakerHttpModule } from 'nestjs-firebreak/http';
import { CircuitBreakerTester, CircuitBreakerTestingModule } from 'nestjs-firebreak/testing';
import { firstValueFrom } from 'rxjs';
import { HostTable } from '../../libs/circuit-breaker/src/http/host-table.js';
import { boot, compile, registryOf, root, successes } from '../nest/support.js';
import { app, dependency } from './support.js';

const direct = { proxy: false };
const get = (module, url) => firstValueFrom(module.get(HttpService).get(url, direct));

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
    [{ hosts: { 'https://a.localhost': 'api' } }, /https:\/\/a.localhost.*no scheme or path/],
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
    expect(totals('http').successes).toBe(2);
    expect(() => http.protect(service)).toThrow('expected an axios instance');
  });
});

describe('hosts', () => {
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
    expect(table.get(new URL(url))).toBe(pattern);
  });
});
