import { Catch, Controller, Get, Inject, Injectable, Module, Res, Scope, UseInterceptors } from '@nestjs/common';
import type { ArgumentsHost, CanActivate, Provider } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, LazyModuleLoader, NestFactory } from '@nestjs/core';
import { ClientProxyFactory, MessagePattern, Server, Transport } from '@nestjs/microservices';
import { Breaker, CircuitBreaker, CircuitBreakerInterceptor, CircuitBreakerModule } from 'nestjs-firebreak';
import { CircuitBreakerRegistry, CircuitOpenError, Fallback, InjectBreaker } from 'nestjs-firebreak';
import { deepEqual, equal, ok, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { test, type TestContext } from 'node:test';
import { firstValueFrom } from 'rxjs';
import { serve } from './serve.js';

const root = () =>
  CircuitBreakerModule.forRoot({ breakers: { stock: { trip: { consecutiveFailures: 1 }, openFor: '1m' } } });

function moduleOf(metadata: Parameters<typeof Module>[0]) {
  @Module(metadata)
  class AnyModule {}
  return AnyModule;
}

@Injectable()
class Stock {
  @CircuitBreaker('stock')
  async count(): Promise<number> {
    throw new Error('down');
  }
}

@Controller()
class StockController {
  constructor(@Inject('stock') private readonly stock: Stock) {}

  @Get()
  @MessagePattern('count')
  count() {
    return this.stock.count();
  }
}

function appWith(provider: Provider) {
  return moduleOf({ imports: [root()], controllers: [StockController], providers: [provider] });
}

/** With a second app running, an instance that has not found its own cannot fall back on the only one. */
async function bystander(t: TestContext) {
  const { app } = await serve(t, moduleOf({ imports: [root()] }));
  return app.get(CircuitBreakerRegistry).get('stock');
}

const PROVIDERS: Record<string, () => Provider> = {
  singleton: () => ({ provide: 'stock', useClass: Stock }),
  'request-scoped': () => ({ provide: 'stock', useClass: Stock, scope: Scope.REQUEST }),
  transient: () => ({ provide: 'stock', useClass: Stock, scope: Scope.TRANSIENT }),
  useFactory: () => ({ provide: 'stock', useFactory: async () => new Stock() }),
  'transient useFactory': () => ({ provide: 'stock', useFactory: () => new Stock(), scope: Scope.TRANSIENT }),
  useValue: () => ({ provide: 'stock', useValue: new Stock() }),
};

for (const [kind, provider] of Object.entries(PROVIDERS)) {
  test(`a ${kind} provider uses its own app's breaker`, async (t) => {
    const other = await bystander(t);
    const { get } = await serve(t, appWith(provider()));
    deepEqual([(await get('/')).status, (await get('/')).status], [500, 503]);
    equal(other.state, 'closed');
  });

  test(`a lazily loaded ${kind} provider uses its own app's breaker`, async (t) => {
    // A lazily loaded value or factory counts as an instance made with new, which uses the only app.
    if (!kind.includes('use')) await bystander(t);
    const { app } = await serve(t, moduleOf({ imports: [root()] }));
    const lazy = await app.get(LazyModuleLoader).load(() => ({ module: class Lazy {}, providers: [provider()] }));
    const stock: Stock = await lazy.resolve('stock');
    await rejects(stock.count(), /down/);
    await rejects(stock.count(), CircuitOpenError);
    equal(app.get(CircuitBreakerRegistry).get('stock').state, 'open');
  });
}

test("@InjectBreaker() gives the root's breakers and a feature's, also in a lazy module", async (t) => {
  @Injectable()
  class Reports {
    @InjectBreaker('stock') readonly stock: Breaker;
    constructor(@InjectBreaker('reports') readonly own: Breaker) {}
  }
  const feature = CircuitBreakerModule.forFeature({ breakers: { reports: {} } });
  const { app } = await serve(t, moduleOf({ imports: [root(), feature], providers: [Reports] }));
  const registry = app.get(CircuitBreakerRegistry);
  equal(app.get(Reports).own, registry.get('reports'));
  equal(app.get(Reports).stock, registry.get('stock'));

  @Injectable()
  class Exports {
    constructor(@InjectBreaker('exports') readonly own: Breaker) {}
  }
  @Module({ imports: [CircuitBreakerModule.forFeature({ breakers: { exports: {} } })], providers: [Exports] })
  class ExportsModule {}
  const lazy = await app.get(LazyModuleLoader).load(() => ExportsModule);
  lazy.get(Exports).own.forceOpen();
  equal(registry.get('exports').state, 'forced-open');
});

test('forRootAsync() may depend on a protected service', async (t) => {
  const imports = [moduleOf({ providers: [Stock], exports: [Stock] })];
  const useFactory = () => ({ breakers: { stock: { trip: { consecutiveFailures: '1' }, openFor: '1m' } } });
  const module = moduleOf({ imports: [CircuitBreakerModule.forRootAsync({ imports, inject: [Stock], useFactory })] });
  const stock = (await serve(t, module)).app.get(Stock);
  await rejects(stock.count(), /down/);
  await rejects(stock.count(), CircuitOpenError);
});

test('a misspelt breaker name fails the boot', async (t) => {
  const imports = [CircuitBreakerModule.forRoot({ breakers: { stocks: {} } })];
  await rejects(serve(t, moduleOf({ imports, providers: [Stock] })), /Stock\.count.*"stocks"/s);
});

test('without the module, a call fails and names the import to add', async (t) => {
  const { app } = await serve(t, moduleOf({ providers: [Stock] }));
  await rejects(app.get(Stock).count(), /CircuitBreakerModule\.forRoot\(\)/);
});

test('the interceptor sheds the load of a failing handler, and of no other', async (t) => {
  @Controller()
  @UseInterceptors(CircuitBreakerInterceptor('stock'))
  class Shedding {
    @Get('bad')
    bad() {
      throw new Error('down');
    }

    @Get('good')
    good() {
      return 'fine';
    }
  }
  const { get } = await serve(t, moduleOf({ imports: [root()], controllers: [Shedding] }));
  equal((await get('/bad')).status, 500);
  const { status, retryAfter } = await get('/bad');
  deepEqual([status, Number(retryAfter) > 0], [503, true]);
  equal((await get('/good')).text, 'fine');
});

test('a refusal inside a guard carries Retry-After too', async (t) => {
  const useFactory = (stock: Stock): CanActivate => ({ canActivate: async () => (await stock.count()) > 0 });
  const providers = [PROVIDERS.singleton(), { provide: APP_GUARD, inject: ['stock'], useFactory }];
  const { get } = await serve(t, moduleOf({ imports: [root()], controllers: [StockController], providers }));
  await get('/');
  ok(Number((await get('/')).retryAfter) > 0);
});

for (const [kind, scope] of Object.entries({ singleton: Scope.DEFAULT, 'request-scoped': Scope.REQUEST })) {
  test(`the app's ${kind} global filter answers a refusal, and Retry-After stays`, async (t) => {
    @Catch(CircuitOpenError)
    class Teapot {
      catch(_error: unknown, host: ArgumentsHost) {
        host.switchToHttp().getResponse().status(418).end();
      }
    }
    const providers = [PROVIDERS.singleton(), { provide: APP_FILTER, useClass: Teapot, scope }];
    const { get } = await serve(t, moduleOf({ imports: [root()], controllers: [StockController], providers }));
    await get('/');
    const { status, retryAfter } = await get('/');
    deepEqual([status, Number(retryAfter) > 0], [418, true]);
  });
}

test('a custom transport gets the result of a handler, and not an Observable that has yet to run it', async (t) => {
  class Bus extends Server {
    listen(done: () => void) {
      done();
    }
    close() {}
    on() {}
    unwrap<T>(): T {
      return undefined as T;
    }
  }
  const strategy = new Bus();
  const module = appWith({ provide: 'stock', useValue: { count: () => 7 } });
  const app = await NestFactory.createMicroservice(module, { strategy, logger: false });
  t.after(() => app.close());
  await app.listen();
  equal(await strategy.getHandlerByPattern('count')!({}), 7);
});

test('a boot that failed is not counted as a running app', async (t) => {
  const failing = { provide: 'db', useValue: { onModuleInit: () => Promise.reject(new Error('no database')) } };
  const module = moduleOf({ imports: [root()], providers: [failing] });
  await rejects(NestFactory.createApplicationContext(module, { logger: false, abortOnError: false }), /no database/);
  const breaker = await bystander(t);
  await rejects(new Stock().count(), /down/);
  equal(breaker.state, 'open');
});

test("a fallback's value reaches the client of a route that takes @Res()", async (t) => {
  @Controller()
  class Manual {
    @Get()
    @Fallback(() => 'later')
    async get(@Res() _response: unknown): Promise<void> {
      throw new Error('down');
    }
  }
  const { get } = await serve(t, moduleOf({ imports: [root()], controllers: [Manual] }));
  equal((await get('/')).text, 'later');
});

test("a hybrid app's TCP client gets the error's code", async (t) => {
  const options = { host: '127.0.0.1', port: await freePort() };
  await serve(t, appWith(PROVIDERS.singleton()), (app) => {
    app.connectMicroservice({ transport: Transport.TCP, options });
    return app.startAllMicroservices();
  });
  const client = ClientProxyFactory.create({ transport: Transport.TCP, options });
  try {
    await rejects(firstValueFrom(client.send('count', {})), { message: 'Internal server error' });
    await rejects(firstValueFrom(client.send('count', {})), { code: 'CIRCUIT_OPEN' });
  } finally {
    await client.close();
  }
});

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
