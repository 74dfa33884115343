// Runs in an app whose optional peers are all too old.
import 'reflect-metadata';
import { CircuitBreakerSetupError } from 'nestjs-firebreak';
import Redis from 'ioredis';
import { rejects, throws } from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';

const require = createRequire(import.meta.url);
const asksFor = (version) => (error) =>
  error instanceof CircuitBreakerSetupError && error.message.includes(`needs ${version} or later`);

for (const [build, load] of [
  ['ESM', (name) => import(name)],
  ['CommonJS', async (name) => require(name)],
]) {
  for (const [subpath, version] of [
    ['terminus', '@nestjs/terminus 11'],
    ['prometheus', 'prom-client 15'],
    ['otel', '@opentelemetry/api 1.9'],
    ['file', 'yaml 2.6'],
  ]) {
    test(`${subpath} asks for ${version} (${build})`, () =>
      rejects(load(`nestjs-firebreak/${subpath}`), asksFor(version)));
  }

  test(`redis asks for ioredis 5 (${build})`, async () => {
    const { redisState } = await load('nestjs-firebreak/redis');
    for (const client of [new Redis({ lazyConnect: true }), new Redis.Cluster([], { lazyConnect: true })]) {
      throws(() => redisState(client, { prefix: 'shop' }), asksFor('ioredis 5'));
    }
  });
}
