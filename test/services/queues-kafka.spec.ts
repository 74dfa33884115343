import 'reflect-metadata';
import { beforeEach, expect, it } from '@jest/globals';
import { Transport } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import { Kafka, logLevel, PartitionAssigners, Partitioners } from 'kafkajs';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { closedAfterTest, registryOf, root } from '../nest/support.js';
import { startKafka } from '../support/kafka-broker.js';
import { until } from '../support/until.js';
import { kafkaOptions, MailClient, MailController } from './kafka-mail.controller.js';
import { stoppedApi, type MailApi } from './mail.js';

const PARTITIONS = [0, 1, 2, 3];
const PEOPLE = Array.from({ length: 12 }, (_, index) => `person-${index}`);
const TEST_MS = 90_000;
const producer = { createPartitioner: Partitioners.DefaultPartitioner };

let brokers: string[];
let api: MailApi;

beforeEach(async () => {
  const broker = await startKafka();
  closedAfterTest({ close: () => broker.stop() });
  brokers = [broker.address];
  api = await stoppedApi();
});

async function publish(people: string[], partitions = PARTITIONS) {
  const sender = new Kafka({ brokers, logLevel: logLevel.NOTHING }).producer(producer);
  await sender.connect();
  const messages = people.map((value, index) => ({ value, partition: partitions[index % partitions.length] }));
  await sender.send({ topic: 'welcome', messages });
  await sender.disconnect();
}

/** Unlike Kafka, the mock rejects a member that asks for its partitions after the leader has assigned them. */
function lateAssigner(options) {
  const assigner = PartitionAssigners.roundRobin(options);
  return {
    ...assigner,
    assign: (group) => sleep(group.members.length > 1 ? 2000 : 0).then(() => assigner.assign(group)),
  };
}

/** Resolves once the consumer has fetched, so it knows where each partition starts. */
async function startConsumer(consumerOptions = {}) {
  const module = await Test.createTestingModule({
    imports: [root({ breakers: { mail: { trip: { consecutiveFailures: 2 }, openFor: '1s' } } })],
    providers: [{ provide: MailClient, useValue: api }],
    controllers: [MailController],
  }).compile();
  // The mock takes nearly a whole session for each rebalance.
  const times = { sessionTimeout: 8000, heartbeatInterval: 500, maxWaitTimeInMs: 100 };
  const consumer = { groupId: 'mail', partitionAssigners: [lateAssigner], ...times, ...consumerOptions };
  const options = { client: { brokers }, consumer, producer, ...kafkaOptions };
  const app = closedAfterTest(module.createNestMicroservice({ transport: Transport.KAFKA, options, logger: false }));
  await app.listen();
  const client = app.unwrap()[1];
  const seen = { fetch: [], heartbeat: [], crash: [], group_join: [] };
  for (const [name, events] of Object.entries(seen))
    client.on(`consumer.${name}`, (event) => events.push(event.payload));
  await until(() => seen.fetch.length > 0);
  return { app, client, seen, totals: () => registryOf(app).get('mail').snapshot().totals };
}

async function expectEachMailOnce() {
  await api.listen();
  await until(() => new Set(api.sent).size === PEOPLE.length);
  // The sort is stable, so this also compares the order within each partition.
  const byPartition = (a, b) => (PEOPLE.indexOf(a) % PARTITIONS.length) - (PEOPLE.indexOf(b) % PARTITIONS.length);
  expect(api.sent.toSorted(byPartition)).toEqual(PEOPLE.toSorted(byPartition));
}

it('is the recipe in the manual', () => {
  const recipe = readFileSync('test/services/kafka-mail.controller.ts', 'utf8');
  expect(readFileSync('docs/queues.md', 'utf8')).toContain(recipe);
});

it(
  'an outage pauses each partition, and a second consumer joins without evicting the first',
  async () => {
    const first = await startConsumer();
    await publish(PEOPLE);
    await until(() => first.client.paused()[0]?.partitions.length === PARTITIONS.length);
    expect(first.totals().rejected).toBeGreaterThan(0);
    await until(() => first.seen.heartbeat.length > 0);
    const [before] = first.seen.heartbeat;

    await startConsumer();
    await until(() => first.seen.group_join.length > 0);
    expect(first.seen.group_join[0]).toMatchObject({
      memberId: before.memberId,
      memberAssignment: { welcome: { length: 2 } },
    });
    await expectEachMailOnce();
  },
  TEST_MS,
);

it(
  'a group with no commit loses nothing when kafkajs restarts the consumer',
  async () => {
    const { seen } = await startConsumer({ retry: { retries: 0 } });
    await publish(PEOPLE);
    await until(() => seen.crash.length > 0);
    await expectEachMailOnce();
  },
  TEST_MS,
);

it(
  'a deploy in an outage loses nothing, and the pause outlasts the old app harmlessly',
  async () => {
    const { app, client } = await startConsumer();
    await publish(PEOPLE);
    await until(() => client.paused().length > 0);
    await app.close();
    await Promise.all([startConsumer().then(expectEachMailOnce), api.listen(), sleep(5000)]);
  },
  TEST_MS,
);

it(
  'an event that the API rejects holds up no other',
  async () => {
    await api.listen();
    await publish(['nobody', 'ann'], [0]);
    await startConsumer();
    await until(() => api.sent.length > 0);
    expect(api.sent).toEqual(['ann']);
  },
  TEST_MS,
);
