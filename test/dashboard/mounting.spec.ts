import { describe, expect, test } from '@jest/globals';
import { ValidationPipe, VersioningType } from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { CircuitBreakerInterceptor } from 'nestjs-firebreak';
import { setImmediate } from 'node:timers/promises';
import { map } from 'rxjs';
import { eventsOf, openStream, PLATFORMS, startDashboard } from '../support/dashboard.js';
import { FastifyAdapter } from '@nestjs/platform-fastify';

/** Follows the page's links as a browser would, and uses each route of the API. */
async function expectToWork(page: string) {
  const html = await (await fetch(page)).text();
  const links = Array.from(html.matchAll(/(?:href|src)="(.+?)"/g), ([, link]) => new URL(link, page));
  const assets = await Promise.all(links.map((link) => fetch(link)));
  expect(assets.map(({ headers }) => headers.get('content-type').split(';')[0])).toEqual([
    'image/svg+xml',
    'text/css',
    'text/javascript',
  ]);
  await Promise.all(assets.map((asset) => asset.text()));

  const api = new URL('api', links[0]);
  const reset = await fetch(`${api}/reset?breaker=payments`, { method: 'POST' });
  expect(await reset.json()).toMatchObject({ state: 'closed' });
  const view = { breakers: [{ name: 'payments' }] };
  expect(await (await fetch(`${api}/breakers?limit=1`)).json()).toMatchObject(view);
  expect((await eventsOf(await openStream(`${api}/events`)).next()).value).toMatchObject(view);
}

describe.each(PLATFORMS)('on %s', (_name, adapter) => {
  test('it works under a global prefix and URI versioning, with or without a trailing slash', async () => {
    const { origin } = await startDashboard({
      adapter,
      dashboard: { path: '/admin/circuits/', public: true, controls: true },
      prepare: (app) => app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
    });
    for (const end of ['', '/', '?from=/alert/', '/?from=alert'])
      await expectToWork(`${origin}/api/admin/circuits${end}`);
    expect((await fetch(`${origin}/api/admin/circuits/other.js`)).status).toBe(404);
  });

  test("the app's response wrapper and ValidationPipe leave it alone", async () => {
    const { url } = await startDashboard({
      adapter,
      prepare: (app) =>
        app
          .useGlobalInterceptors({ intercept: (_context, next) => next.handle().pipe(map((data) => ({ data }))) })
          .useGlobalPipes(new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true, transform: true })),
    });
    await expectToWork(url);
  });

  test('an app that sheds all its load still serves the dashboard that can undo that', async () => {
    const root = { providers: [{ provide: APP_INTERCEPTOR, useClass: CircuitBreakerInterceptor('payments') }] };
    const { url, registry } = await startDashboard({ adapter, root });
    registry.get('payments').forceOpen();
    await expectToWork(url);
  });
});

test('it works where Fastify ignores trailing slashes and has an asynchronous onSend hook', async () => {
  const { url } = await startDashboard({
    adapter: () => new FastifyAdapter({ routerOptions: { ignoreTrailingSlash: true } }),
    prepare: (app) =>
      app
        .getHttpAdapter()
        .getInstance()
        .addHook('onSend', (_request, _reply, payload) => setImmediate(payload)),
  });
  for (const end of ['', '/']) await expectToWork(url + end);
});

test('the script carries the licence notices of the libraries in it', async () => {
  const { url } = await startDashboard();
  expect(await (await fetch(`${url}/app.js`)).text()).toMatch(/^\/\*![^]*preact[^]*Copyright[^]*uplot[^]*Copyright/);
});
