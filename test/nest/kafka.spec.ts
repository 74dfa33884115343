import { describe, expect, it } from '@jest/globals';
import { Controller, UseFilters, UseInterceptors } from '@nestjs/common';
import { EventPattern, KafkaRetriableException, MessagePattern, ServerKafka } from '@nestjs/microservices';
import { CircuitBreaker, CircuitBreakerExceptionFilter, CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { closedAfterTest, compile, root } from './support.js';

/** Nest's own server, with its replies kept in a list in place of a broker. */
class Server extends ServerKafka {
  readonly replies = [];

  async listen(done) {
    this.producer = { send: async ({ messages }) => this.replies.push(...messages) };
    done();
  }

  async close() {}
}

async function start(Pattern, Protect, error) {
  @Controller()
  class Invoices {
    @Pattern('invoices')
    @Protect
    async bill() {
      throw error;
    }
  }
  const imports = [root({ breakers: { api: { trip: { consecutiveFailures: 1 }, openFor: '1h' } } })];
  const server = new Server({});
  const module = await compile({ imports, controllers: [Invoices] });
  await closedAfterTest(module.createNestMicroservice({ strategy: server, logger: false })).listen();
  const headers = { kafka_correlationId: Buffer.from('1'), kafka_replyTopic: Buffer.from('invoices.reply') };
  // kafkajs commits the offset when its handler resolves, and delivers the message again when it rejects.
  const deliver = () =>
    server
      .getMessageHandler()({ topic: 'invoices', partition: 0, message: { value: Buffer.from('{}'), headers } })
      .then(
        () => 'committed',
        (error) => `redelivered: ${error.code ?? error.message}`,
      );
  return { server, deliver };
}

describe.each([
  ['@CircuitBreaker()', CircuitBreaker('api')],
  ['the interceptor', UseInterceptors(CircuitBreakerInterceptor('api'))],
  ['our filter', (...args) => (CircuitBreaker('api')(...args), UseFilters(CircuitBreakerExceptionFilter)(...args))],
])('with %s', (_, Protect) => {
  it.each([
    ['an event', EventPattern],
    ['a request', MessagePattern],
  ])('a refusal has %s redelivered, as its handler would', async (_, Pattern) => {
    const { deliver } = await start(Pattern, Protect, new KafkaRetriableException('down'));
    expect([await deliver(), await deliver()]).toEqual(['redelivered: down', 'redelivered: CIRCUIT_OPEN']);
  });

  it('a refusal is sent as the reply where the handler replies with its errors', async () => {
    const { server, deliver } = await start(MessagePattern, Protect, new Error('down'));
    expect([await deliver(), await deliver()]).toEqual(['committed', 'committed']);
    await new Promise(setImmediate);
    expect(JSON.parse(server.replies.at(-1).headers['kafka_nest-err'])).toMatchObject({ code: 'CIRCUIT_OPEN' });
  });
});
