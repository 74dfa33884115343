// The service under load, in a process of its own. Its argument names the contender.
import 'reflect-metadata';
import underPressure from '@fastify/under-pressure';
import { Controller, Get, Module, type ExecutionContext } from '@nestjs/common';
import { APP_INTERCEPTOR, NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { CircuitBreakerInterceptor, CircuitBreakerModule, type Priority } from 'nestjs-firebreak';
import { FIREBREAK, PEER_GRID } from './contenders.js';

const WORK_MS = 10;

const contender = process.argv[2]!;

function block(ms: number): void {
  for (const endAt = performance.now() + ms; performance.now() < endAt;);
}

@Controller()
class WorkController {
  @Get()
  work(): string {
    block(WORK_MS);
    return 'ok';
  }
}

const priority = (context: ExecutionContext): Priority => context.switchToHttp().getRequest().headers.priority;
const firebreak = {
  imports: [CircuitBreakerModule.forRoot({ logger: false, breakers: { inbound: {} } })],
  providers: [{ provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('inbound', { shed: true, priority }) }],
};

@Module({ controllers: [WorkController], ...(contender === FIREBREAK ? firebreak : {}) })
class AppModule {}

const app = await NestFactory.create<NestFastifyApplication>(AppModule, new FastifyAdapter(), { logger: false });
if (contender in PEER_GRID) await app.register(underPressure, PEER_GRID[contender]);
await app.listen(0, '127.0.0.1');
process.on('message', block).on('disconnect', () => process.exit());
process.send!(await app.getUrl());
