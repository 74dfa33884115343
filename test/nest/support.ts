import { afterEach } from '@jest/globals';
import type { ModuleMetadata } from '@nestjs/common';
import { Test, type TestingModule } from '@nestjs/testing';
import { CircuitBreakerModule, CircuitBreakerRegistry, type CircuitBreakerModuleOptions } from 'nestjs-firebreak';

const open: { close(): unknown }[] = [];

afterEach(async () => {
  for (const each of open.splice(0).reverse()) await each.close();
});

export function closedAfterTest<T extends { close(): unknown }>(resource: T): T {
  open.push(resource);
  return resource;
}

/** The root module, quiet, with a breaker named `api` unless the options define others. */
export function root(options: CircuitBreakerModuleOptions = {}) {
  return CircuitBreakerModule.forRoot({ logger: false, breakers: { api: {} }, ...options });
}

export async function compile(metadata: ModuleMetadata): Promise<TestingModule> {
  return closedAfterTest(await Test.createTestingModule({ imports: [root()], ...metadata }).compile());
}

export async function boot(metadata: ModuleMetadata): Promise<TestingModule> {
  return (await compile(metadata)).init();
}

export function registryOf(app: Pick<TestingModule, 'get'>): CircuitBreakerRegistry {
  return app.get(CircuitBreakerRegistry);
}

/** How many calls the app's breaker has seen succeed: proof that they went through it. */
export function successes(app: Pick<TestingModule, 'get'>, name = 'api'): number {
  return registryOf(app).get(name).snapshot().totals.successes;
}

/** Serves the module on loopback, and returns a `fetch` that takes a path. */
export async function listen(metadata: ModuleMetadata, adapter?, prepare?) {
  const module = await Test.createTestingModule({ imports: [root()], ...metadata }).compile();
  const app = closedAfterTest(
    adapter === undefined
      ? module.createNestApplication({ forceCloseConnections: true })
      : module.createNestApplication(adapter, { forceCloseConnections: true }),
  );
  await prepare?.(app);
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  return { app, url, request: (path: string, init?) => fetch(url + path, init) };
}

/** Like `listen`, for an app that has a registry. */
export async function serve(metadata: ModuleMetadata, adapter?, prepare?) {
  const served = await listen(metadata, adapter, prepare);
  return { ...served, registry: registryOf(served.app) };
}
