// Runs in an app whose optional peers are all too old.
import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import axios from 'axios';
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

  test(`http asks for axios 1.6 (${build})`, async (t) => {
    const { CircuitBreakerModule } = await load('nestjs-firebreak');
    const { CircuitBreakerHttp, CircuitBreakerHttpModule } = await load('nestjs-firebreak/http');
    const imports = [CircuitBreakerModule.forRoot(), CircuitBreakerHttpModule.forRoot()];
    const app = await NestFactory.createApplicationContext({ module: class {}, imports }, { logger: false });
    t.after(() => app.close());
    for (const instance of [axios, axios.create()]) {
      throws(() => app.get(CircuitBreakerHttp).protect(instance), asksFor('axios 1.6'));
    }
  });

  test(`redis asks for ioredis 5 (${build})`, async () => {
    const { redisState } = await load('nestjs-firebreak/redis');
    for (const client of [new Redis({ lazyConnect: true }), new Redis.Cluster([], { lazyConnect: true })]) {
      throws(() => redisState(client, { prefix: 'shop' }), asksFor('ioredis 5'));
    }
  });
}
