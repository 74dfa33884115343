// The real sample shop on a free port, driven over HTTP.
import type { INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from '../../sample-app/src/app.module.js';

export class Shop {
  private constructor(
    readonly app: INestApplication,
    readonly url: string,
  ) {}

  static async start() {
    const app = await NestFactory.create(AppModule, { logger: false, abortOnError: false });
    await app.listen(0, '127.0.0.1');
    return new Shop(app, await app.getUrl());
  }

  async get(path: string) {
    return answerOf(await fetch(this.url + path));
  }

  async post(path: string, body = {}) {
    const headers = { 'content-type': 'application/json' };
    return answerOf(await fetch(this.url + path, { method: 'POST', headers, body: JSON.stringify(body) }));
  }

  checkOut() {
    return this.post('/checkout', { productId: '1', postcode: '1011 AB' });
  }

  async make(action: 'fail' | 'hang' | 'slow' | 'heal', ...names: string[]) {
    for (const name of names) {
      const { status, body } = await this.post(`/fakes/${name}/${action}`);
      if (status !== 200) throw new Error(body.message);
    }
  }

  async fake(name: string) {
    return (await this.get('/fakes')).body[name];
  }

  async snapshot(breaker: string) {
    return (await this.get(`/status/${breaker}`)).body;
  }

  async health() {
    const { status, body } = await this.get('/health');
    return { http: status, ...body.details.circuitBreakers };
  }
}

async function answerOf(response: Response) {
  return { status: response.status, retryAfter: response.headers.get('retry-after'), body: await response.json() };
}
