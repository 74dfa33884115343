import { describe, expect, it } from '@jest/globals';
import { Controller, Get, Inject, Injectable, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { CircuitBreaker, Fallback, lastGood } from 'nestjs-firebreak';
import { defer, firstValueFrom, Observable } from 'rxjs';
import { root, serve } from '../nest/support.js';
import { deferred, outcomeOf } from '../support/calls.js';
import { until } from '../support/until.js';

const context = new AsyncLocalStorage<string>();
const TENANTS = Array.from({ length: 12 }, (_, index) => (index % 2 === 0 ? 'acme' : 'globex'));

/** An app whose request-scoped service writes down, wherever it runs, whose `this` and whose context it sees. */
async function startApp(api) {
  const dependency = { down: new Set<string>(), gate: deferred(), sightings: [] as string[] };

  @Injectable({ scope: Scope.REQUEST })
  class Invoices {
    readonly tenant: string;

    constructor(@Inject(REQUEST) request) {
      this.tenant = request.headers.tenant;
    }

    see() {
      dependency.sightings.push(`${this.tenant}/${context.getStore()}`);
      return this.tenant;
    }

    async load() {
      this.see();
      await dependency.gate.promise;
      await nextTurn();
      if (dependency.down.has(this.see())) throw new Error('down');
      return { of: this.tenant, seenBy: [] };
    }

    @CircuitBreaker('api', { key: tenantOf })
    @Fallback(lastGood({ key: tenantOf, maxAge: '1m' }))
    promise() {
      return this.load();
    }

    @CircuitBreaker('api', { key: tenantOf })
    @Fallback(lastGood({ key: tenantOf, maxAge: '1m' }))
    observable(): Observable<unknown> {
      return defer(() => this.load());
    }

    @CircuitBreaker('api', { key: tenantOf })
    @Fallback()
    async *generator() {
      yield await this.load();
    }

    generatorFallback() {
      return { of: this.see(), seenBy: [] };
    }
  }

  function tenantOf(this: Invoices) {
    return this.see();
  }

  @Controller()
  class InvoicesController {
    constructor(private readonly invoices: Invoices) {}

    @Get('promise')
    async promise() {
      return this.stamp(await this.invoices.promise());
    }

    @Get('observable')
    async observable() {
      return this.stamp(await firstValueFrom(this.invoices.observable()));
    }

    @Get('generator')
    async generator() {
      for await (const answer of this.invoices.generator()) return this.stamp(answer);
    }

    private stamp(answer) {
      answer.seenBy.push(this.invoices.see());
      return answer;
    }
  }

  const { request, registry } = await serve(
    { imports: [root({ breakers: { api } })], controllers: [InvoicesController], providers: [Invoices] },
    undefined,
    (app) => app.useLogger(false) ?? app.use((request, _response, next) => context.run(request.headers.tenant, next)),
  );
  const ask = (path: string, tenant: string) => request(`/${path}`, { headers: { tenant } }).then((got) => got.json());
  return { dependency, ask, breaker: registry.get('api') };
}

describe.each(['promise', 'observable', 'generator'])("two tenants' concurrent requests to a %s method", (path) => {
  it('see only their own answer, `this` and context, when queued, retried and answered by the fallback', async () => {
    const { dependency, ask, breaker } = await startApp({
      trip: false,
      bulkhead: { maxConcurrent: 1, maxQueued: 99, queueTimeout: false },
      rateLimit: { limit: 4, per: 5, maxWait: '1m' },
      retry: { attempts: 2, delay: 1, budget: false },
    });
    for (const down of [[], ['acme', 'globex']]) {
      Object.assign(dependency, { down: new Set(down), gate: deferred() });
      const answers = Promise.all(TENANTS.map((tenant) => ask(path, tenant)));
      await until(() => breaker.snapshot().queued === TENANTS.length - 1);
      dependency.gate.resolve(undefined);
      expect(await answers).toEqual(TENANTS.map((tenant) => ({ of: tenant, seenBy: [tenant] })));
    }
    expect(breaker.snapshot().totals).toMatchObject({ retries: TENANTS.length, fallbacks: TENANTS.length });
    expect(new Set(dependency.sightings)).toEqual(new Set(['acme/acme', 'globex/globex']));
  });

  it('keep them apart when one shared timer hedges them, or turns them out of the queue', async () => {
    const { dependency, ask, breaker } = await startApp({
      trip: false,
      timeout: 200,
      hedge: { after: 5 },
      bulkhead: { maxConcurrent: 8, maxQueued: 99, queueTimeout: 20 },
    });
    await Promise.all(TENANTS.map((tenant) => outcomeOf(ask(path, tenant))));
    expect(breaker.snapshot().totals.fallbacks).toBe(TENANTS.length);
    expect(new Set(dependency.sightings)).toEqual(new Set(['acme/acme', 'globex/globex']));
  });
});

describe("one tenant's outage", () => {
  it("opens its own circuit only, and gets it nobody else's stored answer, from this app or another", async () => {
    const options = { trip: { consecutiveFailures: 1 }, openFor: '1m' };
    const [app, other] = [await startApp(options), await startApp(options)];
    for (const { dependency } of [app, other]) dependency.gate.resolve(undefined);
    await other.ask('promise', 'acme');
    await app.ask('promise', 'globex');
    app.dependency.down.add('acme');
    expect(await app.ask('promise', 'acme')).toMatchObject({ statusCode: 500 });
    expect(await app.ask('promise', 'acme')).toMatchObject({ code: 'CIRCUIT_OPEN' });
    expect(await app.ask('promise', 'globex')).toMatchObject({ of: 'globex' });
    expect(app.breaker.forKey('globex').snapshot().totals.successes).toBe(2);
  });
});
