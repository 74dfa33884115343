// docs/queues.md shows these handlers as recipes: change them together.
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { Controller, Inject } from '@nestjs/common';
import { Ctx, EventPattern, Payload, Transport, type RmqContext } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import { connect } from 'amqplib';
import { setTimeout as sleep } from 'node:timers/promises';
import { CircuitBreaker, CircuitOpenError } from 'nestjs-firebreak';
import { closedAfterTest, registryOf } from '../nest/support.js';
import { startRabbitMq, type RabbitMqServer } from '../support/rabbitmq-server.js';
import { until } from '../support/until.js';
import { itLosesNothing, MailApi, Mailer, mailModule, stoppedApi } from './mail.js';

let rabbit: RabbitMqServer;

beforeAll(async () => void (rabbit = await startRabbitMq()), 180_000);
afterAll(() => rabbit?.stop(), 60_000);

@Controller()
class MailController {
  @Inject(Mailer) private readonly mailer: Mailer;
  @Inject(MailApi) private readonly api: MailApi;

  @EventPattern<string>('welcome')
  async welcome(@Payload() to: string, @Ctx() context: RmqContext) {
    this.api.pickups.push(to);
    const [channel, message] = [context.getChannelRef(), context.getMessage()];
    try {
      await this.mailer.send(to);
      channel.ack(message);
    } catch (error) {
      const requeue = error instanceof CircuitOpenError;
      if (requeue) await sleep(2000, undefined, { ref: false });
      channel.nack(message, false, requeue);
    }
  }
}

const compile = (api, metadata) => Test.createTestingModule(mailModule(api, metadata)).compile();

function transport(prefetchCount: number) {
  return { transport: Transport.RMQ, options: { urls: [rabbit.url], queue: 'mail', noAck: false, prefetchCount } };
}

async function startMicroservice(api, concurrency, controller = MailController) {
  const module = await compile(api, { controllers: [controller] });
  const app = closedAfterTest(module.createNestMicroservice({ ...transport(concurrency), logger: false }));
  await app.listen();
  return app;
}

/** Unlike a microservice's, its `close()` runs the hooks before it stops consuming, as a signal does in both. */
async function startHybridApp(api, concurrency) {
  const module = await compile(api, { controllers: [MailController] });
  const app = closedAfterTest(module.createNestApplication({ logger: false }));
  app.connectMicroservice(transport(concurrency));
  await app.init();
  return app.startAllMicroservices();
}

async function openQueue(start) {
  const channel = await closedAfterTest(await connect(rabbit.url)).createConfirmChannel();
  await channel.deleteQueue('mail');
  await channel.assertQueue('mail');
  return {
    start,
    isEmpty: async () => (await channel.checkQueue('mail')).messageCount === 0,
    add(people) {
      for (const data of people) channel.sendToQueue('mail', Buffer.from(JSON.stringify({ pattern: 'welcome', data })));
      return channel.waitForConfirms();
    },
  };
}

describe.each([
  ['a microservice', startMicroservice],
  ['a hybrid app', startHybridApp],
])("RabbitMQ's messages in %s", (_, start) => {
  itLosesNothing(() => openQueue(start));
});

it('a breaker on the handler itself waits out an outage if it states idempotent', async () => {
  @Controller()
  class Protected {
    @Inject(MailApi) private readonly api: MailApi;

    @EventPattern<string>('welcome')
    @CircuitBreaker('mail', { waitWhileOpen: '10m', retry: true, idempotent: true })
    async welcome(@Payload() to: string, @Ctx() context: RmqContext) {
      await this.api.send(to);
      context.getChannelRef().ack(context.getMessage());
    }
  }
  const [queue, api] = [await openQueue(startMicroservice), await stoppedApi()];
  await queue.add(['ann', 'bob']);
  const breaker = registryOf(await queue.start(api, 1, Protected)).get('mail');
  await until(() => breaker.snapshot().totals.failures > 3);
  await api.listen();
  await until(() => breaker.snapshot().totals.successes === 2);
  expect(api.sent).toEqual(['ann', 'bob']);
});
