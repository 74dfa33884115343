import { describe, expect, it, jest } from '@jest/globals';
import { Injectable, Logger } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
  CircuitBreakerSetupError,
  Fallback,
  InjectBreaker,
} from 'nestjs-firebreak';
import { firstValueFrom, Observable, of } from 'rxjs';
import { outcomeOf } from '../support/calls.js';
import { boot, closedAfterTest, compile, registryOf, root, successes } from './support.js';

@Injectable()
class Client {
  @CircuitBreaker('api')
  @Fallback(() => 'fallback')
  async get() {
    return 'ok';
  }

  @CircuitBreaker('api')
  @Fallback(() => of('fallback'))
  stream(): Observable<string> {
    return of('ok');
  }

  @CircuitBreaker({ trip: { consecutiveFailures: 1 } })
  async fail() {
    throw new Error('down');
  }

  @Fallback(() => 'fallback')
  async unguarded() {
    throw new Error('down');
  }
}

describe('in an app without the module', () => {
  it('a call fails with a setup error that no fallback hides, and that names both imports', async () => {
    const client = (await boot({ imports: [], providers: [Client] })).get(Client);
    for (const error of [await outcomeOf(client.get()), await outcomeOf(firstValueFrom(client.stream()))]) {
      expect(error).toBeInstanceOf(CircuitBreakerSetupError);
      expect(error.message).toMatch(/^Client\.\w+ .*CircuitBreakerModule\.forRoot\(\).*CircuitBreakerTestingModule/);
    }
  });

  it('an Observable logs that error only if nobody subscribes', async () => {
    const client = (await boot({ imports: [], providers: [Client] })).get(Client);
    const logged = jest.spyOn(Logger.prototype, 'error').mockImplementation(() => {});
    closedAfterTest({ close: () => logged.mockRestore() });
    await outcomeOf(firstValueFrom(client.stream()));
    await new Promise(setImmediate);
    expect(logged).not.toHaveBeenCalled();
    client.stream();
    await new Promise(setImmediate);
    expect(logged.mock.calls).toEqual([[expect.stringMatching(/^Client\.stream .*forRoot/), expect.any(String)]]);
  });

  it("a call does not borrow another app's registry", async () => {
    await boot({ providers: [Client] });
    const client = (await boot({ imports: [], providers: [Client] })).get(Client);
    await expect(client.get()).rejects.toBeInstanceOf(CircuitBreakerSetupError);
  });

  it.each([
    ['value', () => ({ useValue: new Client() })],
    ['factory', () => ({ useFactory: () => new Client() })],
  ])('a %s provider has breakers of its own, like an instance made with new', async (_kind, provider) => {
    const client = (await boot({ imports: [], providers: [{ provide: Client, ...provider() }] })).get(Client);
    await expect(client.fail()).rejects.toThrow('down');
    await expect(client.fail()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  it('a value keeps the registry that it was attached to', async () => {
    const registry = new CircuitBreakerRegistry({ breakers: { api: {} } });
    const app = await boot({ imports: [], providers: [{ provide: Client, useValue: registry.attach(new Client()) }] });
    await app.get(Client).get();
    expect(registry.get('api').snapshot().totals.successes).toBe(1);
  });

  it('a fallback alone works', async () => {
    expect(await (await boot({ imports: [], providers: [Client] })).get(Client).unguarded()).toBe('fallback');
  });

  it('forFeature and @InjectBreaker fail the boot, naming forRoot', async () => {
    @Injectable()
    class User {
      constructor(@InjectBreaker('api') readonly breaker) {}
    }
    const feature = CircuitBreakerModule.forFeature({ breakers: { api: {} } });
    await expect(compile({ imports: [feature] })).rejects.toThrow('CircuitBreakerModule.forRoot()');
    await expect(compile({ imports: [], providers: [User] })).rejects.toThrow('CircuitBreakerModule.forRoot()');
  });
});

describe('an instance made with new', () => {
  it("has breakers of its own, on the decorator's options, when no app runs", async () => {
    const [first, second] = [new Client(), new Client()];
    expect(await first.get()).toBe('ok');
    await expect(first.fail()).rejects.toThrow('down');
    await expect(first.fail()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
    await expect(second.fail()).rejects.toThrow('down');
  });

  it('uses the one initialised app, and lets go of it when it closes', async () => {
    const client = new Client();
    await client.get();
    await compile({});
    const app = await boot({});
    registryOf(app).get('api').forceOpen();
    expect(await client.get()).toBe('fallback');
    await app.close();
    expect(await client.get()).toBe('ok');
  });

  it("uses the app in a nested module's onModuleInit", async () => {
    const starter = { provide: 'starter', useValue: { onModuleInit: () => new Client().get() } };
    const deep = { module: class Deep {}, providers: [starter] };
    const feature = { module: class Feature {}, imports: [deep] };
    expect(successes(await boot({ imports: [feature, root()] }))).toBe(1);
  });

  it.each(['onModuleInit', 'onApplicationBootstrap'])('ignores an app whose boot failed in %s', async (hook) => {
    const failing = { provide: 'db', useValue: { [hook]: () => Promise.reject(new Error('no database')) } };
    const imports = [root(), { module: class Database {}, global: true, providers: [failing] }];
    await expect((await Test.createTestingModule({ imports }).compile()).init()).rejects.toThrow('no database');
    const app = await boot({});
    await new Client().get();
    expect(successes(app)).toBe(1);
  });

  it('fails among several apps, naming attach(), which then settles it', async () => {
    const [first, second] = [await boot({}), await boot({})];
    const client = new Client();
    await expect(client.get()).rejects.toThrow('registry.attach(instance)');
    await registryOf(second).attach(client).get();
    expect([successes(first), successes(second)]).toEqual([0, 1]);
  });

  it('fails on a name that the app lacks, and on faulty options', async () => {
    class Faulty {
      @CircuitBreaker('apo')
      async misspelt() {}

      @CircuitBreaker({ timeout: -1 })
      async negative() {}
    }
    await expect(new Faulty().negative()).rejects.toThrow(/Faulty\.negative.*timeout is -1/);
    await boot({});
    await expect(new Faulty().misspelt()).rejects.toThrow('Did you mean "api"?');
  });
});
