import { describe, expect, it } from '@jest/globals';
import { forwardRef, Inject, Injectable, Module, Scope } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import {
  Breaker,
  CircuitBreaker,
  CircuitBreakerRegistry,
  CircuitBreakerModule,
  CircuitOpenError,
  Fallback,
  getBreakerToken,
  InjectBreaker,
} from 'nestjs-firebreak';
import { boot, closedAfterTest, compile, registryOf, root, successes } from './support.js';

@Injectable()
class Client {
  @CircuitBreaker('api')
  async get() {
    return 'ok';
  }
}

@Injectable()
class Heir extends Client {}

@Injectable()
class Consumer {
  constructor(@Inject('client') readonly client) {}
}

const slowly = () => new Promise((resolve) => setImmediate(() => resolve(new Client())));

const kinds = {
  singleton: () => ({ useClass: Client }),
  'request-scoped': () => ({ useClass: Client, scope: Scope.REQUEST }),
  transient: () => ({ useClass: Client, scope: Scope.TRANSIENT }),
  inheriting: () => ({ useClass: Heir }),
  value: () => ({ useValue: new Client() }),
  'frozen value': () => ({ useValue: Object.freeze(new Client()) }),
  factory: () => ({ useFactory: () => new Client() }),
  'async factory': () => ({ useFactory: slowly }),
  'transient factory': () => ({ useFactory: () => new Client(), scope: Scope.TRANSIENT }),
  'transient async factory': () => ({ useFactory: slowly, scope: Scope.TRANSIENT }),
};

describe.each(Object.keys(kinds))('a %s provider', (kind) => {
  const providers = () => [{ provide: 'client', ...kinds[kind]() }, Consumer];

  it.each([
    ['initialised', boot],
    ['only compiled', compile],
  ])("uses its own app's breaker, among two that are %s", async (_, start) => {
    const [first, second] = [await start({ providers: providers() }), await start({ providers: providers() })];
    registryOf(first).get('api').forceOpen();
    await expect((await first.resolve(Consumer)).client.get()).rejects.toBeInstanceOf(CircuitOpenError);
    expect(await (await second.resolve(Consumer)).client.get()).toBe('ok');
    expect([successes(first), successes(second)]).toEqual([0, 1]);
  });
});

async function loadLazily(app, provider) {
  const lazy = await app.get(LazyModuleLoader).load(() => ({
    module: class Lazy {},
    providers: [{ provide: 'client', ...provider }, Consumer],
  }));
  return (await lazy.resolve(Consumer)).client;
}

it.each(['singleton', 'request-scoped', 'transient', 'inheriting'])(
  "a lazily loaded %s provider uses its own app's breaker",
  async (kind) => {
    const [app, other] = [await boot({}), await boot({})];
    await (await loadLazily(app, kinds[kind]())).get();
    expect([successes(app), successes(other)]).toEqual([1, 0]);
  },
);

it.each([
  ['lazily loaded value', (app) => loadLazily(app, kinds.value())],
  ['lazily loaded factory', (app) => loadLazily(app, kinds.factory())],
  ['request-scoped factory', (app) => app.resolve('scoped')],
])('a %s counts as an instance made with new', async (_, clientOf) => {
  const app = await boot({ providers: [{ provide: 'scoped', ...kinds.factory(), scope: Scope.REQUEST }] });
  const client = await clientOf(app);
  await client.get();
  expect(successes(app)).toBe(1);
  await boot({});
  await expect(client.get()).rejects.toThrow('registry.attach(instance)');
});

it("protects a factory's instance that a later factory calls", async () => {
  const warmed = { provide: 'warmed', inject: ['client'], useFactory: (client) => client.get() };
  expect(successes(await compile({ providers: [warmed, { provide: 'client', useFactory: slowly }] }))).toBe(1);
});

it.each([
  ['useValue', (client) => ({ useValue: client })],
  ['useFactory', (client) => ({ useFactory: () => client })],
])('gives an instance that several testing modules list with %s to the latest', async (_, provider) => {
  const client = new Client();
  const providers = [{ provide: Client, ...provider(client) }];
  const [first, second] = [await boot({ providers }), await compile({ providers })];
  await client.get();
  expect([successes(first), successes(second)]).toEqual([0, 1]);
});

it('protects this.method(), and calls in onModuleInit and in a factory', async () => {
  @Injectable()
  class Warm extends Client {
    onModuleInit() {
      return this.get();
    }
  }
  const warmed = { provide: 'warmed', inject: [Warm], useFactory: (warm) => warm.get() };
  expect(successes(await boot({ providers: [Warm, warmed] }))).toBe(2);
});

it('protects providers that depend on each other', async () => {
  @Injectable()
  class First extends Client {
    @Inject(forwardRef(() => Second)) second;
  }
  @Injectable()
  class Second extends Client {
    constructor(@Inject(forwardRef(() => First)) readonly first) {
      super();
    }
  }
  const app = await compile({ providers: [First, Second] });
  await Promise.all([app.get(First).second.get(), app.get(Second).first.get()]);
  expect(successes(app)).toBe(2);
});

it('shares one circuit between the instances of a request-scoped class', async () => {
  @Injectable({ scope: Scope.REQUEST })
  class PerRequest {
    @CircuitBreaker({ trip: { consecutiveFailures: 2 } })
    @Fallback((error) => error.code ?? 'failed')
    async get() {
      throw new Error('down');
    }
  }
  const app = await boot({ providers: [PerRequest] });
  const call = async () => (await app.resolve(PerRequest)).get();
  expect([await call(), await call(), await call()]).toEqual(['failed', 'failed', 'CIRCUIT_OPEN']);
});

it('names an own breaker Class.method, apart for each subclass and for classes of one name', async () => {
  const declare = () => {
    class Base {
      @CircuitBreaker()
      async get() {}
    }
    return Base;
  };
  class Sub extends declare() {}
  const app = await compile({ providers: [declare(), declare(), Sub] });
  const names = registryOf(app).list();
  expect(names.map(({ name }) => name).sort()).toEqual(['Base.get', 'Base.get#2', 'Sub.get', 'api']);
});

it("calls a subclass's fallback for an inherited method", async () => {
  class Base {
    @Fallback()
    async get() {
      throw new Error('down');
    }
  }
  class Sub extends Base {
    getFallback() {
      return this.constructor.name;
    }
  }
  expect(await (await boot({ providers: [Sub] })).get(Sub).get()).toBe('Sub');
});

it("a timeout's message names the method", async () => {
  class Slow {
    @CircuitBreaker('api', { timeout: 1 })
    hang() {
      return new Promise(() => {});
    }
  }
  await expect((await boot({ providers: [Slow] })).get(Slow).hang()).rejects.toThrow('Slow.hang');
});

it('a compiled generator that is declared to return a Promise is iterable when its first call is refused', async () => {
  class Rows {
    @CircuitBreaker('api')
    @Reflect.metadata('design:returntype', Promise)
    all() {
      return (async function* () {
        yield 1;
      })();
    }
  }
  const app = await boot({ providers: [Rows] });
  registryOf(app).get('api').forceOpen();
  await expect(app.get(Rows).all()[Symbol.asyncIterator]().next()).rejects.toBeInstanceOf(CircuitOpenError);
});

it('adds no visible property to an instance', async () => {
  const client = (await boot({ providers: [Client] })).get(Client);
  await client.get();
  expect(Reflect.ownKeys({ ...client })).toEqual([]);
});

describe('@InjectBreaker', () => {
  it('injects into a constructor and a property', async () => {
    @Injectable()
    class User {
      @InjectBreaker('api') property;
      constructor(@InjectBreaker('api') readonly parameter) {}
    }
    const app = await compile({ providers: [User] });
    expect(app.get(User).property).toBe(registryOf(app).get('api'));
    expect(app.get(User).parameter).toBe(registryOf(app).get('api'));
  });

  it("gives a lazy module the root's breakers and those of its own forFeature", async () => {
    const app = await boot({ imports: [root({ defaults: { timeout: 1 }, breakers: { early: {} } })] });
    @Injectable()
    class User {
      constructor(
        @InjectBreaker('early') readonly early,
        @InjectBreaker('late') readonly late,
      ) {}

      @CircuitBreaker('late')
      hang() {
        return new Promise(() => {});
      }
    }
    @Module({ imports: [CircuitBreakerModule.forFeature({ breakers: { late: {} } })], providers: [User] })
    class Lazy {}
    await app.get(LazyModuleLoader).load(() => Lazy);
    const user = (await app.get(LazyModuleLoader).load(() => Lazy)).get(User);
    expect(user.early).toBe(registryOf(app).get('early'));
    expect(user.late).toBe(registryOf(app).get('late'));
    await expect(user.hang()).rejects.toMatchObject({ breaker: 'late', timeoutMs: 1 });
  });

  it('gives a lazy module that imports a bare forFeature() a name that the boot did not see', async () => {
    const app = await boot({ imports: [root({ breakers: { unseen: {} } })] });
    @Injectable()
    class User {
      constructor(@InjectBreaker('unseen') readonly unseen) {}
    }
    const load = (imports) => app.get(LazyModuleLoader).load(() => ({ module: class {}, imports, providers: [User] }));
    await expect(load([])).rejects.toThrow('forFeature() in a lazy module');
    expect((await load([CircuitBreakerModule.forFeature()])).get(User).unseen).toBe(registryOf(app).get('unseen'));
  });

  it("gives one lazy module the real breaker of another's forFeature", async () => {
    @Injectable()
    class User {
      constructor(@InjectBreaker('shared') readonly shared) {}
    }
    @Module({ imports: [CircuitBreakerModule.forFeature({ breakers: { shared: {} } })] })
    class Definer {}
    @Module({ providers: [User] })
    class Lazy {}
    const app = await boot({});
    await app.get(LazyModuleLoader).load(() => Definer);
    const { shared } = (await app.get(LazyModuleLoader).load(() => Lazy)).get(User);
    await shared.execute(() => 'ok');
    expect(shared).toBeInstanceOf(Breaker);
    expect([shared.name, successes(app, 'shared')]).toEqual(['shared', 1]);
  });
});

it('a test can override the registry and a breaker', async () => {
  @Injectable()
  class User {
    constructor(
      readonly registry: CircuitBreakerRegistry,
      @InjectBreaker('api') readonly api,
    ) {}
  }
  const app = await Test.createTestingModule({ imports: [root()], providers: [User] })
    .overrideProvider(CircuitBreakerRegistry)
    .useValue('registry')
    .overrideProvider(getBreakerToken('api'))
    .useValue('breaker')
    .compile();
  expect({ ...closedAfterTest(app).get(User) }).toEqual({ registry: 'registry', api: 'breaker' });
});
