import { describe, expect, it } from '@jest/globals';
import { applyDecorators, Controller, Get, Injectable, Param, Post, SetMetadata, UseGuards } from '@nestjs/common';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { MessagePattern } from '@nestjs/microservices';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { ApiOperation, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { CircuitBreaker, Fallback, getBreakerToken, Signal } from 'nestjs-firebreak';
import { outcomeOf } from '../support/calls.js';
import { boot, root, serve, successes } from './support.js';

describe.each(['above', 'below', 'between'])('with other decorators %s ours', (place) => {
  /** Applies decorators as TypeScript does, from the bottom up. */
  const Beside =
    (...others) =>
    (...args) => {
      const [breaker, fallback] = [CircuitBreaker('api'), Fallback(() => 'fallback')];
      const order = {
        above: [fallback, breaker, ...others],
        below: [...others, breaker, fallback],
        between: [fallback, ...others, breaker],
      };
      for (const decorator of order[place]) decorator(...args);
    };

  it('routes, guards, parameters and Swagger hold', async () => {
    @Controller()
    class Routes {
      @Beside(Get('items/:id'), ApiOperation({ summary: 'One item' }))
      async item(@Param('id') id: string, @Signal() signal: AbortSignal) {
        return `${id} ${signal.aborted}`;
      }

      @Beside(Get('secret'), UseGuards({ canActivate: () => false }))
      async secret() {}
    }
    const { app, request, registry } = await serve({ controllers: [Routes] });
    expect(await (await request('/items/7')).text()).toBe('7 false');
    expect((await request('/secret')).status).toBe(403);
    registry.get('api').forceOpen();
    expect(await (await request('/items/7')).text()).toBe('fallback');
    expect(SwaggerModule.createDocument(app, new DocumentBuilder().build()).paths['/items/{id}'].get).toMatchObject({
      summary: 'One item',
      operationId: 'Routes_item',
      parameters: [{ name: 'id' }],
    });
  });

  it('@Cron and @OnEvent run the protected method', async () => {
    @Injectable()
    class Jobs {
      @Beside(Cron('0 0 1 1 *', { name: 'yearly', waitForCompletion: true }))
      async yearly() {}

      @Beside(OnEvent('order'))
      async onOrder(order) {
        return order;
      }
    }
    // These packages read every provider's methods, also those of a breaker that only another app has.
    getBreakerToken('elsewhere');
    const app = await boot({
      imports: [root(), ScheduleModule.forRoot(), EventEmitterModule.forRoot()],
      providers: [Jobs],
    });
    await app.get(SchedulerRegistry).getCronJob('yearly').fireOnTick();
    expect(await app.get(EventEmitter2).emitAsync('order', 7)).toEqual([7]);
    expect(successes(app)).toBe(2);
  });

  it('a POST or message handler is not retried, and a GET handler is', async () => {
    const calls = { get: 0, post: 0, message: 0, rabbit: 0 };
    const fail = (name) => Promise.reject(new Error(`down ${++calls[name]}`));
    @Controller()
    class Handlers {
      @Beside(Get())
      async get() {
        return fail('get');
      }

      @Beside(Post())
      async post() {
        return fail('post');
      }

      @Beside(MessagePattern('pay'))
      async message() {
        return fail('message');
      }

      // This is all that @RabbitSubscribe() and @RabbitRPC() of @golevelup/nestjs-rabbitmq do.
      @Beside(SetMetadata(Symbol('RABBIT_HANDLER'), { type: 'subscribe' }))
      async rabbit() {
        return fail('rabbit');
      }
    }
    const breakers = { api: { trip: false, retry: { attempts: 3, delay: 0 } } };
    const handlers = (await boot({ imports: [root({ breakers })], controllers: [Handlers] })).get(Handlers);
    await Promise.all([handlers.get(), handlers.post(), handlers.message(), handlers.rabbit()]);
    expect(calls).toEqual({ get: 3, post: 1, message: 1, rabbit: 1 });
  });

  it('the method keeps its name, its length, its this and its arguments', async () => {
    class Worker {
      @Beside()
      async process(job, token, ...rest) {
        return [this, job, token, rest];
      }
    }
    const worker = (await boot({ providers: [Worker] })).get(Worker);
    expect([worker.process.name, worker.process.length]).toEqual(['process', 2]);
    expect(await worker.process(1, undefined, 3, 4)).toEqual([worker, 1, undefined, [3, 4]]);
  });
});

it('a decorator that wraps the method runs once above ours, and for each attempt below', async () => {
  const runs = { above: 0, below: 0 };
  const Counted = (name) => (_target, _key, descriptor) => {
    const inner = descriptor.value;
    descriptor.value = function (...args) {
      runs[name]++;
      return inner.apply(this, args);
    };
  };
  class Client {
    @Counted('above')
    @CircuitBreaker('api', { retry: { attempts: 3, delay: 0 } })
    @Counted('below')
    async get() {
      throw new Error('down');
    }
  }
  await expect((await boot({ providers: [Client] })).get(Client).get()).rejects.toThrow('down');
  expect(runs).toEqual({ above: 1, below: 3 });
});

describe('with a transaction among our decorators', () => {
  function place(order, options = {}) {
    const log = [];
    const transaction = (_target, _key, descriptor) => {
      const inner = descriptor.value;
      descriptor.value = function (...args) {
        return inner.apply(this, args).then(
          (value) => (log.push('commit'), value),
          (error) => (log.push('rollback'), Promise.reject(error)),
        );
      };
    };
    const decorators = {
      transaction,
      breaker: CircuitBreaker({ retry: { attempts: 2, delay: 0 }, ...options }),
      fallback: Fallback(() => void log.push('fallback')),
    };
    class Orders {
      @applyDecorators(
        ...order
          .split(' ')
          .reverse()
          .map((name) => decorators[name]),
      )
      async place(@Signal() signal?) {
        log.push(signal instanceof AbortSignal ? 'run' : 'no signal');
        throw new Error('down');
      }
    }
    return outcomeOf(new Orders().place()).then(() => log.join(' '));
  }

  it.each([
    ['breaker fallback transaction', 'run rollback run rollback fallback'],
    ['breaker transaction fallback', 'run rollback run rollback fallback'],
    ['fallback breaker transaction', 'run rollback run rollback fallback'],
    ['fallback transaction breaker', 'run run rollback fallback'],
    ['transaction breaker fallback', 'run run fallback commit'],
    ['transaction fallback breaker', 'run run fallback commit'],
  ])('%s, from the top, gives: %s', async (order, expected) => {
    expect(await place(order)).toBe(expected);
  });

  it('a fallback that stands apart lets through what the breaker ignores', async () => {
    expect(await place('fallback transaction breaker', { ignoreErrors: [Error] })).toBe('run rollback');
  });
});

it("keeps another decorator's properties, also an enumerable name such as Sentry leaves", async () => {
  const Traced = (_target, _key, { value }) => {
    Object.defineProperty(value, 'name', { value: 'load', enumerable: true, writable: true });
    value.traced = true;
  };
  class Prices {
    @CircuitBreaker()
    @Traced
    async load() {
      return 'ok';
    }
  }
  const prices = new Prices();
  expect([await prices.load(), prices.load.name, prices.load.traced]).toEqual(['ok', 'load', true]);
});

it('every callback gets the instance as this', async () => {
  const seen = new Map();
  const noting = (name, result) =>
    function () {
      seen.set(name, this);
      return result;
    };
  class Client {
    @CircuitBreaker('api', {
      key: noting('key', 'a'),
      classify: noting('classify', undefined),
      retry: { delay: 0, when: noting('retry.when', false) },
    })
    @Fallback(noting('fallback', 'fallback'), { when: noting('fallback.when', true) })
    async get() {
      throw new Error('down');
    }
  }
  const client = (await boot({ providers: [Client] })).get(Client);
  expect(await client.get()).toBe('fallback');
  expect([...seen.values()].map((self) => self === client)).toEqual([true, true, true, true, true]);
});

it('a decorator in the wrong place, or given twice, throws where the class is defined', () => {
  const method = () => [{}, 'get', { value: async () => {} }];
  const [breaker, fallback] = [method(), method()];
  CircuitBreaker()(...breaker);
  Fallback()(...fallback);
  expect(() => CircuitBreaker()(...breaker)).toThrow('@CircuitBreaker() twice');
  expect(() => Fallback()(...fallback)).toThrow('@Fallback() twice');
  expect(() => CircuitBreaker()(class {})).toThrow('goes on a method');
  expect(() => Signal()(class {}, undefined, 0)).toThrow('one parameter of a method');
});
