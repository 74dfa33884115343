// docs/pools-keys-queues.md shows the three classes here as recipes: change them together.
import { BullModule, InjectQueue, Processor, WorkerHost } from '@nestjs/bullmq';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { DelayedError, Queue, Worker, type Job } from 'bullmq';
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

class Mailer {
  sent: string[] = [];
  tries = 0;
  isDown = false;

  @CircuitBreaker('mail')
  async send(to: string) {
    this.tries++;
    if (this.isDown) throw new Error('down');
    this.sent.push(to);
  }
}

@Processor('mail')
class MailProcessor extends WorkerHost {
  constructor(private readonly mailer: Mailer) {
    super();
  }

  async process(job: Job<{ to: string }>, token?: string) {
    try {
      await this.mailer.send(job.data.to);
    } catch (error) {
      if (!(error instanceof CircuitOpenError)) throw error;
      await job.moveToDelayed(Date.now() + error.retryAfterMs, token);
      throw new DelayedError();
    }
  }
}

let redis: RedisServer;
let connection;

beforeEach(async () => {
  redis = await startRedis();
  connection = { host: '127.0.0.1', port: redis.port };
  closedAfterTest({ close: () => redis.stop() });
});

async function start(name: string, breakers, providers) {
  const imports = [root({ breakers }), BullModule.forRoot({ connection }), BullModule.registerQueue({ name })];
  const app = await boot({ imports, providers });
  return { app, registry: registryOf(app), queue: app.get<Queue>(`BullQueue_${name}`) };
}

async function startProducer() {
  const { app, registry } = await start('orders', { orders: {}, extras: {} }, [OrdersService]);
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

describe('a BullMQ consumer', () => {
  it('delays refused jobs by retryAfterMs, so that only calls that were made use up attempts', async () => {
    const mail = { trip: { consecutiveFailures: 2 }, openFor: 200 };
    const { app, registry, queue } = await start('mail', { mail }, [Mailer, MailProcessor]);
    const mailer = Object.assign(app.get(Mailer), { isDown: true });
    const people = Array.from({ length: 20 }, (_, index) => `person-${index}`);
    const jobs = await queue.addBulk(people.map((to) => ({ name: 'welcome', data: { to }, opts: { attempts: 1000 } })));
    await until(() => registry.get('mail').snapshot().totals.rejected >= 2 * people.length);
    mailer.isDown = false;
    await until(async () => (await queue.getCompletedCount()) === people.length);

    const finished = await Promise.all(jobs.map(({ id }) => queue.getJob(id)));
    expect(finished.reduce((sum, job) => sum + job.attemptsMade, 0)).toBe(mailer.tries);
    expect(mailer.sent.sort()).toEqual(people.sort());
  });

  it('keeps a job that has a single attempt through an outage', async () => {
    const { app, registry, queue } = await start('mail', { mail: {} }, [Mailer, MailProcessor]);
    registry.get('mail').forceOpen();
    const job = await queue.add('welcome', { to: 'ann' }, { attempts: 1 });
    await until(() => job.isDelayed());
    expect((await queue.getJob(job.id)).delay).toBeGreaterThan(5000);
    registry.get('mail').reset();
    await job.promote();
    await until(() => job.isCompleted());
    expect(app.get(Mailer).sent).toEqual(['ann']);
  });
});
