import 'reflect-metadata';
import { afterAll, afterEach, beforeAll, beforeEach, expect, it, jest } from '@jest/globals';
import { Injectable, type Type } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry, type BreakerOptions } from 'nestjs-firebreak';
import pg, { type PoolClient } from 'pg';
import { deferred, outcomeOf, pass } from '../support/calls.js';
import { startPostgres, type PostgresServer } from '../support/postgres-server.js';

const WRITERS = 30;

let server: PostgresServer;
let pool: pg.Pool;
let app: TestingModule;

beforeAll(async () => {
  server = await startPostgres();
  pool = new pg.Pool({ connectionString: server.url, max: WRITERS, idleTimeoutMillis: 0 }).on('error', () => {});
  await pool.query('create table account (id int primary key, balance int not null)');
}, 120_000);

afterAll(async () => {
  await pool?.end();
  await server?.stop();
});

beforeEach(async () => void (await pool.query('truncate account; insert into account values (1, 100), (2, 100)')));

afterEach(async () => {
  jest.useRealTimers();
  await app.close();
});

async function boot<T>(provider: Type<T>, options: BreakerOptions = {}): Promise<T> {
  const imports = [CircuitBreakerModule.forRoot({ breakers: { db: options, statements: options }, logger: false })];
  app = await (await Test.createTestingModule({ imports, providers: [provider] }).compile()).init();
  return app.get(provider);
}

async function inTransaction(isolation: string, work: (client: PoolClient) => Promise<unknown>): Promise<void> {
  const client = await pool.connect();
  try {
    await client.query(`begin isolation level ${isolation}`);
    await work(client);
    await client.query('commit');
  } catch (error) {
    await client.query('rollback');
    throw error;
  } finally {
    client.release();
  }
}

const add = (client: PoolClient | pg.Pool, id: number, amount: number) =>
  client.query('update account set balance = balance + $2 where id = $1', [id, amount]);
const balances = async () =>
  (await pool.query('select balance from account order by id')).rows.map((row) => row.balance);
const snapshotOf = (name: string) => app.get(CircuitBreakerRegistry).get(name).snapshot();

it('saves 30 writers who conflict, and leaves the circuit closed', async () => {
  const allHaveRead = deferred<void>();
  let transactions = 0;

  @Injectable()
  class Accounts {
    @CircuitBreaker('db')
    deposit(): Promise<void> {
      return inTransaction('serializable', async (client) => {
        await client.query('select from account');
        if (++transactions === WRITERS) allHaveRead.resolve();
        await allHaveRead.promise;
        await add(client, 1, 1);
      });
    }
  }
  // Each conflict means that another writer has been saved, so no writer needs more attempts than there are writers.
  const accounts = await boot(Accounts, { retry: { attempts: WRITERS, delay: 5, maxDelay: 50 } });

  await Promise.all(Array.from({ length: WRITERS }, () => outcomeOf(accounts.deposit())));
  expect(await balances()).toEqual([100 + WRITERS, 100]);
  expect(transactions).toBeGreaterThanOrEqual(2 * WRITERS - 1);
  expect(snapshotOf('db')).toMatchObject({ state: 'closed', totals: { failures: 0, rejected: 0 } });
});

it('retries the whole transaction after a conflict, and not the statement inside it', async () => {
  const runs: string[] = [];

  @Injectable()
  class Accounts {
    @CircuitBreaker('db')
    deposit(): Promise<void> {
      return inTransaction('serializable', async (client) => {
        await client.query('select from account');
        if (runs.push('transaction') === 1) await add(pool, 1, 10);
        await this.save(client);
      });
    }

    @CircuitBreaker('statements')
    async save(client: PoolClient): Promise<void> {
      runs.push('statement');
      await add(client, 1, 1);
    }
  }
  await (await boot(Accounts, { retry: { attempts: 3, delay: 1 } })).deposit();

  expect(runs).toEqual(['transaction', 'statement', 'transaction', 'statement']);
  expect(await balances()).toEqual([111, 100]);
});

it('never abandons a method inside a transaction, however long its row is locked', async () => {
  const isWaiting = deferred<void>();

  @Injectable()
  class Accounts {
    transfer(): Promise<void> {
      return inTransaction('read committed', async (client) => {
        await add(client, 1, -10);
        await this.credit(client);
      });
    }

    // If this were abandoned, its second statement would run after the rollback, and create money.
    @CircuitBreaker()
    async credit(client: PoolClient): Promise<void> {
      isWaiting.resolve();
      await client.query('select from account where id = 2 for update');
      await add(client, 2, 10);
    }
  }
  const accounts = await boot(Accounts);
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate', 'clearImmediate'] });

  let transfer!: Promise<unknown>;
  await inTransaction('read committed', async (rival) => {
    await rival.query('select from account where id = 2 for update');
    transfer = outcomeOf(accounts.transfer());
    await isWaiting.promise;
    await pass(120_000);
  });
  expect(await transfer).toBeUndefined();
  expect(await balances()).toEqual([90, 110]);
});

// This one is last, because it stops the server.
it('neither retries a query with a missing column nor opens for it, but opens when the server stops', async () => {
  let runs = 0;

  @Injectable()
  class Accounts {
    @CircuitBreaker('db')
    read(column: string): Promise<unknown> {
      runs++;
      return pool.query(`select ${column} from account`);
    }
  }
  const accounts = await boot(Accounts, { retry: { delay: 1 } });

  for (let i = 0; i < 60; i++) expect(await outcomeOf(accounts.read('missing'))).toMatchObject({ code: '42703' });
  expect([runs, snapshotOf('db').state]).toEqual([60, 'closed']);

  await server.stop();
  for (let i = 0; i < 30; i++) await outcomeOf(accounts.read('balance'));
  expect(snapshotOf('db')).toMatchObject({ state: 'open', lastFailure: { code: 'ECONNREFUSED' } });
});
