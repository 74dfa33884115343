// Run as a process of its own, with a scenario's name and the URL of its dependency.
import { Controller, Get, type DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { CircuitBreakerModule, CircuitBreakerRegistry, type Breaker } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';
import { redisState } from 'nestjs-firebreak/redis';
import { setTimeout as sleep } from 'node:timers/promises';

const [scenario, dependency, rulesPath] = process.argv.slice(2) as [string, string, string];
const quiet = { logger: false, abortOnError: false } as const;

const scenarios: Record<string, () => Promise<void>> = {
  /** Prints its URL, and passes each request on to the dependency. Its retries would take days. */
  async serve() {
    @Controller()
    class Routes {
      @Get()
      get(): Promise<Response> {
        return breaker.execute(({ signal }) => fetch(dependency, { signal }));
      }
    }
    const api = { timeout: '2s', retry: { attempts: 100, delay: '1h' } };
    const imports = [CircuitBreakerModule.forRoot({ logger: false, breakers: { api } })];
    const app = await NestFactory.create({ module: class App {}, imports, controllers: [Routes] }, quiet);
    const breaker: Breaker = app.get(CircuitBreakerRegistry).get('api');
    await app.enableShutdownHooks().listen(0, '127.0.0.1');
    console.log(await app.getUrl());
  },

  /** Fails its boot while it watches a rules file and has sockets open to a Redis that never answers. */
  async failBoot() {
    const client = new Redis(Number(new URL(dependency).port), '127.0.0.1', { lazyConnect: true });
    const options = {
      logger: false,
      rules: rulesFile(rulesPath),
      sharedState: redisState(client, { prefix: 'app' }),
    } as const;
    const onModuleInit = async (): Promise<void> => {
      await sleep(100);
      throw new Error('no database');
    };
    const root: DynamicModule = {
      module: class App {},
      imports: [CircuitBreakerModule.forRoot(options)],
      providers: [{ provide: 'database', useValue: { onModuleInit } }],
    };
    await NestFactory.createApplicationContext(root, quiet).catch(({ message }) => console.log(message));
  },
};

void scenarios[scenario]!();
