import { describe, expect, it } from '@jest/globals';
import { Controller } from '@nestjs/common';
import { ClientProxyFactory, EventPattern, MessagePattern, RpcException, Transport } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import { CircuitOpenError } from 'nestjs-firebreak';
import { firstValueFrom, lastValueFrom, of, toArray } from 'rxjs';
import { closedAfterTest } from '../nest/support.js';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';

async function connect(options = {}) {
  const received = [];

  @Controller()
  class Orders {
    @MessagePattern('count')
    count(id: string) {
      received.push(id);
      if (id === 'broken') throw new RpcException({ code: 503, message: 'down' });
      return of(1, 2);
    }

    @EventPattern('placed')
    placed(id: string) {
      received.push(id);
    }
  }
  const address = { transport: Transport.TCP, options: { host: '127.0.0.1', port: await freePort() } };
  const module = await Test.createTestingModule({ controllers: [Orders] }).compile();
  const server = closedAfterTest(module.createNestMicroservice({ ...address, logger: false }));
  const breaker = breakerWith({ trip: { consecutiveFailures: 2 }, openFor: '1m', ...options });
  const client = closedAfterTest(breaker.proxy(ClientProxyFactory.create(address), { methods: ['send', 'emit'] }));
  return { breaker, client, received, server };
}

describe('a proxy of a ClientProxy', () => {
  it('keeps send() cold: each subscription is one call with all its values', async () => {
    const { breaker, client, received, server } = await connect();
    await server.listen();
    client.send('count', 'never subscribed');
    const counted = client.send('count', 'a').pipe(toArray());
    for (let time = 0; time < 2; time++) expect(await lastValueFrom(counted)).toEqual([1, 2]);
    expect([received, breaker.snapshot().totals.successes]).toEqual([['a', 'a'], 2]);
  });

  it('keeps emit() hot: each event is sent once, with any number of subscribers', async () => {
    const { breaker, client, received, server } = await connect();
    await server.listen();
    for (const id of ['first', 'second']) client.emit('placed', id);
    const third = client.emit('placed', 'third');
    await Promise.all([lastValueFrom(third), lastValueFrom(third)]);
    await lastValueFrom(client.emit('placed', 'last'));
    await until(() => received.includes('last'));
    expect([received, breaker.snapshot().totals.successes]).toEqual([['first', 'second', 'third', 'last'], 4]);
  });

  it('sends the events that follow one that the client itself refused', async () => {
    const { breaker, client, received, server } = await connect();
    await server.listen();
    client.emit('placed', undefined);
    client.emit('placed', 'next');
    await lastValueFrom(client.emit('placed', 'last'));
    await until(() => received.includes('last'));
    expect([received, breaker.snapshot().totals.successes]).toEqual([['next', 'last'], 2]);
  });

  it('opens on remote errors, and then sends neither messages nor events', async () => {
    const { breaker, client, received, server } = await connect();
    await server.listen();
    const send = (id) => outcomeOf(firstValueFrom(client.send('count', id)));
    for (let call = 0; call < 2; call++) expect(await send('broken')).toMatchObject({ message: 'down' });
    expect(await send('refused')).toBeInstanceOf(CircuitOpenError);
    client.emit('placed', 'refused');
    expect(await outcomeOf(lastValueFrom(client.emit('placed', 'refused')))).toBeInstanceOf(CircuitOpenError);
    breaker.reset();
    await send('after');
    expect(received).toEqual(['broken', 'broken', 'after']);
  });

  it('opens on events that find no server, even if nobody subscribes', async () => {
    const { breaker, client } = await connect();
    for (const id of ['a', 'b']) client.emit('placed', id);
    await until(() => breaker.state === 'open');
    expect(breaker.snapshot().totals.failures).toBe(2);
  });

  it('retries an event until the server is there, and it arrives once', async () => {
    const retry = { attempts: 1000, delay: 20, factor: 1, budget: false };
    const { breaker, client, received, server } = await connect({ trip: false, retry });
    const sent = lastValueFrom(client.emit('placed', 'a'));
    await until(() => breaker.snapshot().totals.failures > 0);
    await server.listen();
    await sent;
    await lastValueFrom(client.send('count', 'after'));
    expect(received).toEqual(['a', 'after']);
  });
});
