// The Nest app under load, in a process of its own. Arguments: the dependency's URL and the contender's name.
import 'reflect-metadata';
import { Controller, Get, Inject, Injectable, Module, ServiceUnavailableException } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreaker, CircuitBreakerModule, Signal } from 'nestjs-firebreak';
import { request } from 'undici';
import { REAL_PEERS, TIMEOUT_MS, WITH_TIMEOUT } from './contenders.js';

const [dependencyUrl, contender] = process.argv.slice(2) as [string, string];
const peer = REAL_PEERS.find(({ name }) => name === contender)?.create(TIMEOUT_MS);

async function ask(signal: AbortSignal | undefined): Promise<void> {
  const { body } = await request(dependencyUrl, { signal });
  await body.text();
}

@Injectable()
class QuotesService {
  @CircuitBreaker(contender === WITH_TIMEOUT ? { timeout: TIMEOUT_MS } : {})
  async quote(@Signal() signal?: AbortSignal): Promise<void> {
    await ask(signal);
  }
}

@Controller()
class QuotesController {
  constructor(@Inject(QuotesService) private readonly quotes: QuotesService) {}

  @Get()
  async get(): Promise<string> {
    try {
      await (peer ? peer.call(() => ask(AbortSignal.timeout(TIMEOUT_MS))) : this.quotes.quote());
      return 'quote';
    } catch {
      throw new ServiceUnavailableException();
    }
  }
}

@Module({ imports: [CircuitBreakerModule.forRoot()], controllers: [QuotesController], providers: [QuotesService] })
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: false });
await app.listen(0, '127.0.0.1');
process.once('disconnect', () => process.exit());
process.send!(await app.getUrl());
