import 'reflect-metadata';
import { afterAll, afterEach, beforeAll, beforeEach, expect, it } from '@jest/globals';
import { Test, type TestingModule } from '@nestjs/testing';
import { CallTimeoutError, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { filter, firstValueFrom } from 'rxjs';
import { DataSource } from 'typeorm';
import { outcomeOf } from '../support/calls.js';
import { startPostgres, type PostgresServer } from '../support/postgres-server.js';
import { AccountsService, limits } from './accounts.service.js';

let server: PostgresServer;
let database: DataSource;
/** Another session, which holds the lock on account 2 when a test begins. */
let rival: pg.Client;
let app: TestingModule;
let accounts: AccountsService;
let registry: CircuitBreakerRegistry;

beforeAll(async () => {
  server = await startPostgres();
  database = await new DataSource({ type: 'postgres', driver: pg, url: server.url, ...limits }).initialize();
  rival = new pg.Client(server.url);
  await rival.connect();
  await rival.query('create table account (id int primary key, balance int not null)');
}, 120_000);

afterAll(async () => {
  await rival?.end();
  await database?.destroy();
  await server?.stop();
});

beforeEach(async () => {
  await rival.query('truncate account; insert into account values (1, 100), (2, 100)');
  await rival.query('begin; select from account where id = 2 for update');
  app = await Test.createTestingModule({
    // The example's `timeout: false` has to beat this default.
    imports: [CircuitBreakerModule.forRoot({ defaults: { timeout: 50 }, breakers: { database: {} }, logger: false })],
    providers: [AccountsService, { provide: DataSource, useValue: database }],
  }).compile();
  accounts = app.get(AccountsService);
  registry = app.get(CircuitBreakerRegistry);
});

afterEach(async () => {
  await unlock();
  await app.close();
});

const unlock = () => rival.query('rollback');
const balances = async () =>
  (await rival.query('select balance from account order by id')).rows.map((row) => row.balance);
const snapshot = () => registry.get('database').snapshot();

it('is the example in the database guide', () => {
  expect(readFileSync('docs/database.md', 'utf8')).toContain(readFileSync('test/services/accounts.service.ts', 'utf8'));
});

it('moves the money once when the row is unlocked between two attempts', async () => {
  const retried = firstValueFrom(registry.events$.pipe(filter(({ type }) => type === 'retry')));
  const transfer = accounts.transfer(1, 2, 10);
  await retried;
  await unlock();

  await transfer;
  expect(await balances()).toEqual([90, 110]);
  expect(snapshot().totals).toMatchObject({ successes: 1, failures: 0 });
});

it('moves nothing and blames nobody when the row stays locked', async () => {
  expect(await outcomeOf(accounts.transfer(1, 2, 10))).toMatchObject({ code: '55P03' });

  await unlock();
  expect(await balances()).toEqual([100, 100]);
  expect(snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { retries: 2, failures: 0 } });
});

it('counts a statement that the server stopped as a timeout, and does not repeat it', async () => {
  await unlock();
  await rival.query(`
    create function stall() returns trigger language plpgsql as 'begin perform pg_sleep(60); return new; end';
    create trigger stall before update on account for each row when (old.id = 2) execute function stall()`);

  const error = await outcomeOf(accounts.transfer(1, 2, 10));
  await rival.query('drop function stall cascade');
  expect(error).toMatchObject({ code: '57014' });
  expect(await balances()).toEqual([100, 100]);
  expect(snapshot().totals).toMatchObject({ timeouts: 1, retries: 0 });
});

it('lets a statement commit after a stated timeout, as the guide warns', async () => {
  let work!: Promise<unknown>;
  const credit = () =>
    (work = database.query('set local lock_timeout = 0; update account set balance = 0 where id = 2'));

  expect(await outcomeOf(registry.get('database').execute(credit))).toBeInstanceOf(CallTimeoutError);
  await unlock();
  await work;
  expect(await balances()).toEqual([100, 0]);
});
