import 'reflect-metadata';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { PrismaPg } from '@prisma/adapter-pg';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { DataSource, EntitySchema } from 'typeorm';
import { kindOf } from '../clients/kind-of.js';
import { startPostgres, type PostgresServer } from '../support/postgres-server.js';

const PRISMA_SCHEMA = `
  generator client {
    provider = "prisma-client-js"
    output   = "./client"
  }
  datasource db {
    provider = "postgresql"
  }
  model account {
    id      Int @id
    balance Int
  }
  model missing {
    id Int @id
  }`;
const Account = new EntitySchema({
  name: 'account',
  columns: { id: { type: 'int', primary: true }, balance: { type: 'int' } },
});

const folder = mkdtempSync(join(tmpdir(), 'firebreak-prisma-'));
let server: PostgresServer;
let pool: pg.Pool;
let typeorm: DataSource;
let prisma;

async function generatePrismaClient() {
  writeFileSync(join(folder, 'schema.prisma'), PRISMA_SCHEMA);
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  // No telemetry. Generating never runs the schema engine, and naming any program as that spares its download.
  const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
  await promisify(execFile)(process.execPath, ['node_modules/prisma/build/index.js', 'generate'], { cwd: folder, env });
  return createRequire(import.meta.url)(join(folder, 'client')).PrismaClient;
}

beforeAll(async () => {
  const PrismaClient = await generatePrismaClient();
  server = await startPostgres();
  pool = new pg.Pool({ connectionString: server.url }).on('error', () => {});
  await pool.query(
    'create table account (id int primary key, balance int not null); insert into account values (1, 0)',
  );
  typeorm = await new DataSource({ type: 'postgres', driver: pg, url: server.url, entities: [Account] }).initialize();
  prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: server.url }) });
}, 120_000);

afterAll(async () => {
  await Promise.allSettled([pool?.end(), typeorm?.destroy(), prisma?.$disconnect()]);
  await server?.stop();
  rmSync(folder, { recursive: true, force: true });
});

const raise = (state: string) => `do $$ begin raise exception 'as asked' using errcode = '${state}'; end $$`;
const CLIENTS: [string, (sql: string) => Promise<unknown>][] = [
  ['pg', (sql) => pool.query(sql)],
  ['TypeORM', (sql) => typeorm.query(sql)],
  ['Prisma', (sql) => prisma.$executeRawUnsafe(sql)],
];

describe.each(CLIENTS)('SQL through %s', (_name, query) => {
  it.each([
    ['success', 'select 1'],
    ['client-error', 'insert into account values (1, 0)'],
    ['client-error', 'insert into account values (2, null)'],
    ['client-error', "select 'x'::uuid"],
    ['client-error', "do $$ begin raise exception 'insufficient funds'; end $$"],
    ['bug', 'select missing from account'],
    ['bug', 'select * from missing'],
    ['bug', 'selec 1'],
    ['bug', "select 'a\0b'"],
    ['retry', raise('serialization_failure')],
    ['retry', raise('deadlock_detected')],
    ['retry', raise('lock_not_available')],
    ['failure', raise('too_many_connections')],
    ['failure', raise('disk_full')],
    ['failure', raise('read_only_sql_transaction')],
    ['timeout', raise('query_canceled')],
  ])('ends as %s for %j', async (kind, sql) => {
    expect(await kindOf(() => query(sql))).toBe(kind);
  });
});

it.each<[string, string, () => unknown]>([
  ['bug', 'a missing parameter', () => pool.query('select $1::int, $2::int', [1])],
  ['client-error', "TypeORM's not found", () => typeorm.manager.findOneByOrFail(Account, { id: 9 })],
  ['bug', "TypeORM's unknown property", () => typeorm.manager.findBy(Account, { size: 1 })],
  ['client-error', "Prisma's not found", () => prisma.account.findUniqueOrThrow({ where: { id: 9 } })],
  ['client-error', "Prisma's duplicate", () => prisma.account.create({ data: { id: 1, balance: 0 } })],
  ['client-error', "Prisma's number out of range", () => prisma.account.create({ data: { id: 2, balance: 1e11 } })],
  ['bug', "Prisma's validation", () => prisma.account.findUnique({ where: { id: NaN } })],
  ['bug', "Prisma's missing table", () => prisma.missing.findMany()],
])('ends as %s for %s', async (kind, _what, work) => {
  expect(await kindOf(work)).toBe(kind);
});

it('blames the method for a statement after an error in its transaction', async () => {
  const work = async (manager: DataSource['manager']) => {
    await manager.query('select 1 / 0').catch(() => {});
    await manager.query('select 1');
  };
  expect(await kindOf(() => typeorm.transaction(work))).toBe('bug');
});

it("takes a conflict in Prisma's transaction as worth a retry", async () => {
  const work = async (transaction) => {
    await transaction.account.findMany();
    await pool.query('update account set balance = balance + 1');
    await transaction.account.update({ where: { id: 1 }, data: { balance: 5 } });
  };
  const options = { isolationLevel: 'Serializable', maxWait: 20_000, timeout: 20_000 };
  expect(await kindOf(() => prisma.$transaction(work, options))).toBe('retry');
});

it("knows pg's own timeouts", async () => {
  const small = new pg.Pool({ connectionString: server.url, max: 1 });
  const client = await small.connect();
  small.options.connectionTimeoutMillis = 20;
  expect(await kindOf(() => small.query('select 1'))).toBe('timeout');
  expect(await kindOf(() => client.query({ text: 'select pg_sleep(5)', query_timeout: 20 }))).toBe('timeout');
  client.release(true);
  await small.end();
});

// This one is last, because it stops the server.
it('fails through every client when the server shuts down, and afterwards', async () => {
  const running = CLIENTS.map(([, query]) => kindOf(() => query('select pg_sleep(60)')));
  const sleepers = "select from pg_stat_activity where query = 'select pg_sleep(60)' and wait_event = 'PgSleep'";
  while ((await pool.query(sleepers)).rowCount! < CLIENTS.length);
  await server.stop();
  const later = [...CLIENTS.map(([, query]) => kindOf(() => query('select 1'))), kindOf(() => prisma.account.count())];
  expect(await Promise.all([...running, ...later])).toEqual(Array(7).fill('failure'));
});
