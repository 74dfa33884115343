import type { INestApplication, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { TestContext } from 'node:test';

/** Runs an app on loopback until the test ends. */
export async function serve(t: TestContext, module: Type, prepare?: (app: INestApplication) => Promise<unknown>) {
  const app = await NestFactory.create(module, { logger: false, abortOnError: false, forceCloseConnections: true });
  t.after(() => app.close());
  await prepare?.(app);
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();

  async function get(path: string) {
    const response = await fetch(url + path);
    return { status: response.status, retryAfter: response.headers.get('retry-after'), text: await response.text() };
  }
  return { app, get };
}

/** Moves the monotonic clock, which is all that a circuit reads, until the test ends. */
export function skip(t: TestContext, ms: number): void {
  const now = performance.now.bind(performance);
  t.mock.method(performance, 'now', () => now() + ms);
}
