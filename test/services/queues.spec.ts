// docs/queues.md shows the `watch` calls of OrdersService as a recipe: change them together.
import { beforeEach, describe, expect, it } from '@jest/globals';
import { BullModule, InjectQueue } from '@nestjs/bullmq';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Queue, Worker } from 'bullmq';
import { Breaker, CircuitBreaker, CircuitOpenError, Fallback, InjectBreaker } from 'nestjs-firebreak';
import { boot, closedAfterTest, registryOf, root } from '../nest/support.js';
import { outcomeOf } from '../support/calls.js';
import { startRedis, type RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';

@Injectable()
class OrdersService implements OnModuleInit {
  constructor(
    @InjectQueue('orders') private readonly queue: Queue,
    @InjectBreaker('orders') private readonly orders: Breaker,
    @InjectBreaker('extras') private readonly extras: Breaker,
  ) {}

  onModuleInit() {
    const backlog = () => this.queue.getJobCountByTypes('waiting', 'prioritized');
    this.orders.watch(backlog, { openAt: 20, closeAt: 10, every: 10 });
    this.extras.watch(backlog, { openAt: 8, closeAt: 2, every: 10 });
  }

  @CircuitBreaker('orders')
  async place(id: number) {
    await this.queue.add('order', { id });
  }

  @CircuitBreaker('extras')
  @Fallback(() => [])
  async suggestions() {
    return ['socks'];
  }
}

let redis: RedisServer;
let connection;

beforeEach(async () => {
  redis = await startRedis();
  connection = { host: '127.0.0.1', port: redis.port };
  closedAfterTest({ close: () => redis.stop() });
});

async function startProducer() {
  const imports = [
    root({ breakers: { orders: {}, extras: {} } }),
    BullModule.forRoot({ connection }),
    BullModule.registerQueue({ name: 'orders' }),
  ];
  const app = await boot({ imports, providers: [OrdersService] });
  const registry = registryOf(app);
  const service = app.get(OrdersService);
  const worker = closedAfterTest(new Worker('orders', null, { connection }));
  return {
    registry,
    service,
    async place(orders: number) {
      for (let id = 0; id < orders; id++) await service.place(id);
    },
    async take(jobs: number) {
      for (let taken = 0; taken < jobs; taken++) await (await worker.getNextJob('t')).moveToCompleted('', 't', false);
    },
    becomes: (name: string, state: string) => until(() => registry.get(name).state === state),
  };
}

describe('a BullMQ producer', () => {
  it('is refused from a backlog of openAt until that has drained to closeAt', async () => {
    const { registry, service, place, take, becomes } = await startProducer();
    await place(20);
    await becomes('orders', 'open');
    expect(registry.get('orders').snapshot().lastTrip).toMatchObject({ rule: 'gauge', value: 20 });
    await take(9);
    expect(await outcomeOf(service.place(0))).toBeInstanceOf(CircuitOpenError);
    await take(1);
    await becomes('orders', 'closed');
    await place(1);
  });

  it('switches off a low-priority feature first, and on again last', async () => {
    const { service, place, take, becomes } = await startProducer();
    expect(await service.suggestions()).toEqual(['socks']);
    await place(8);
    await becomes('extras', 'open');
    await place(1);
    expect(await service.suggestions()).toEqual([]);
    await take(7);
    await becomes('extras', 'closed');
    expect(await service.suggestions()).toEqual(['socks']);
  });

  it('keeps its state and reports the gauge while Redis hangs, and follows it again afterwards', async () => {
    const { registry, place, take, becomes } = await startProducer();
    const reported = [];
    registry.events$.subscribe((event) => event.source === 'gauge' && reported.push(event.breaker));
    await place(8);
    await becomes('extras', 'open');
    redis.process.kill('SIGSTOP');
    await until(() => new Set(reported).size === 2).finally(() => redis.process.kill('SIGCONT'));
    expect([registry.get('orders').state, registry.get('extras').state]).toEqual(['closed', 'open']);
    await take(8);
    await becomes('extras', 'closed');
  });
});
