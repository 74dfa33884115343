// Starts real apps with the dashboard, and closes them after each test.
import { afterEach } from '@jest/globals';
import type { DynamicModule, INestApplication } from '@nestjs/common';
import { NestFactory, type AbstractHttpAdapter } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { CircuitBreakerModule, CircuitBreakerRegistry, type CircuitBreakerModuleOptions } from 'nestjs-firebreak';
import { CircuitBreakerDashboardModule, type DashboardOptions, type DashboardView } from 'nestjs-firebreak/dashboard';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { FastifyAdapter } from '@nestjs/platform-fastify';

export const PLATFORMS = [
  ['Express', () => new ExpressAdapter()],
  ['Fastify', () => new FastifyAdapter()],
] as const;

interface Setup extends CircuitBreakerModuleOptions {
  adapter?: () => AbstractHttpAdapter;
  dashboard?: DashboardOptions;
  /** Modules besides the root module and the dashboard. */
  modules?: DynamicModule[];
  root?: Partial<DynamicModule>;
  prepare?: (app: INestApplication) => unknown;
  port?: number;
}

const apps = new Set<INestApplication>();
afterEach(async () => {
  for (const app of apps) await app.close();
  apps.clear();
});

/** Unless told otherwise it has one breaker, `payments`. Two failures in a row open any breaker for an hour. */
export async function startDashboard({
  adapter = PLATFORMS[0][1],
  dashboard = { public: true, controls: true },
  modules = [],
  root,
  prepare,
  port = 0,
  ...options
}: Setup = {}) {
  const logged: string[] = [];
  const log = (line: string) => logged.push(line);
  const imports = [
    CircuitBreakerModule.forRoot({
      defaults: { trip: { consecutiveFailures: 2 }, openFor: '1h' },
      breakers: { payments: {} },
      logger: { log, warn: log, error: log },
      ...options,
    }),
    CircuitBreakerDashboardModule.forRoot(dashboard),
    ...modules,
  ];
  const app = await NestFactory.create({ module: class AppModule {}, imports, ...root }, adapter(), {
    logger: false,
    abortOnError: false,
  });
  apps.add(app);
  await prepare?.(app);
  await app.listen(port, '127.0.0.1');
  const origin = await app.getUrl();
  const url = `${origin}/breakers`;
  return {
    app,
    origin,
    url,
    logged,
    registry: app.get(CircuitBreakerRegistry),
    close: () => (apps.delete(app), app.close()),
    view: async (query: Record<string, string> = {}) =>
      (await (await fetch(`${url}/api/breakers?${new URLSearchParams(query)}`)).json()) as DashboardView,
    control: (control: string, query: Record<string, string> | string, headers: Record<string, string> = {}) =>
      fetch(`${url}/api/${control}?${new URLSearchParams(query)}`, { method: 'POST', headers }),
  };
}

/** Opens an event stream. Nothing is read from it until `eventsOf` is. */
export async function openStream(url: string): Promise<IncomingMessage> {
  const [stream] = await once(get(url, { agent: false }), 'response');
  return stream.on('error', () => {});
}

export async function* eventsOf(stream: IncomingMessage): AsyncGenerator<DashboardView, undefined> {
  for await (const line of createInterface(stream)) if (line.startsWith('data: ')) yield JSON.parse(line.slice(6));
}

/** Waits for the first event that passes `test`. */
export async function eventWhere(events: AsyncIterator<DashboardView>, test: (view: DashboardView) => boolean) {
  for (let next = await events.next(); !next.done; next = await events.next()) if (test(next.value)) return next.value;
  throw new Error('The stream ended first.');
}

/** For `jest.useFakeTimers`: fakes the clocks and intervals, and leaves alone what sockets need. */
export const CLOCKS_ONLY = {
  doNotFake: ['nextTick', 'queueMicrotask', 'setImmediate', 'clearImmediate', 'setTimeout', 'clearTimeout', 'hrtime'],
};
