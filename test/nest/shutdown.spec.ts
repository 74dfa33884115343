import { expect, it } from '@jest/globals';
import { Controller, Get, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { CircuitBreaker } from 'nestjs-firebreak';
import { deferred } from '../support/calls.js';
import { closedAfterTest, root } from './support.js';

it('retries stop when the app begins to close, so a request that is backing off is answered and drains', async () => {
  const [failed, answered] = [deferred(), deferred()];
  let attempts = 0;
  @Controller()
  class Routes {
    @Get()
    @CircuitBreaker('api', { retry: { attempts: 3, delay: '1h', maxDelay: '1h', jitter: false } })
    async get() {
      attempts++;
      setImmediate(failed.resolve);
      throw new Error('down');
    }
  }
  // This hook waits for the work in flight, as a queue's worker does, and so must come after ours.
  @Module({})
  class Worker {
    onModuleDestroy() {
      return answered.promise;
    }
  }
  const imports = [root(), { module: class Feature {}, imports: [Worker] }];
  const module = await Test.createTestingModule({ imports, controllers: [Routes] }).compile();
  const app = closedAfterTest(module.createNestApplication({ logger: false }));
  await app.listen(0, '127.0.0.1');
  const response = fetch(await app.getUrl(), { headers: { connection: 'close' } }).finally(answered.resolve);
  await failed.promise;

  await app.close();

  expect([(await response).status, attempts]).toEqual([500, 1]);
});
