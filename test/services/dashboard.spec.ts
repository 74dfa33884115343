import { UnauthorizedException } from '@nestjs/common';
import helmet from 'helmet';
import { Redis } from 'ioredis';
import { redisState } from 'nestjs-firebreak/redis';
import type { Browser, Page } from 'playwright-core';
import { play } from '../support/calls.js';
import { launchChromium } from '../support/chromium.js';
import { PLATFORMS, startDashboard } from '../support/dashboard.js';
import { startRedis } from '../support/redis-server.js';

let browser: Browser;
let page: Page;
/** Script errors, CSP violations and failed loads. */
let complaints: string[];

beforeAll(async () => (browser = await launchChromium()));
afterAll(() => browser?.close());
beforeEach(async () => {
  page = await browser.newPage();
  complaints = [];
  page.on('pageerror', ({ message }) => complaints.push(message));
  page.on('console', (line) => line.type() === 'error' && complaints.push(line.text()));
});
afterEach(() => page?.close());

const region = (name: string) => page.getByRole('region', { name, exact: true });
const rows = () => region('Breakers').getByRole('link');
const shows = (name: string, text: string | RegExp) => region(name).getByText(text).first().waitFor();

async function press(control: string, within = region('Chosen breaker')) {
  await within.getByRole('button', { name: control }).click();
  await page.getByRole('dialog').getByRole('button', { name: control }).click();
}

test.each(PLATFORMS)('on %s behind helmet, a breaker trips live and a control takes effect', async (_name, adapter) => {
  const { origin, registry } = await startDashboard({
    adapter,
    breakers: { catalogue: {}, payments: {} },
    prepare: (app) => app.setGlobalPrefix('api').use(helmet()),
  });
  const origins = new Set();
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  await page.goto(`${origin}/api/breakers/`);
  await page.getByText('2 healthy').waitFor();

  await play(registry.get('payments'), 'FFSS');
  await shows('Chosen breaker', '2 failures in a row (limit 2)');
  expect(await rows().first().innerText()).toMatch(/payments\s+open[^]*Next probe in \d+ min/);
  await shows('Timeline', 'closed →');
  await region('Charts').locator('canvas').nth(1).waitFor();

  await press('Force closed');
  await shows('Chosen breaker', 'Set by an operator');
  expect(await registry.get('payments').execute(() => 'admitted')).toBe('admitted');
  await press('Reset');
  await shows('Chosen breaker', 'Closed since');
  expect(registry.get('payments').state).toBe('closed');
  expect([complaints, [...origins]]).toEqual([[], [origin]]);
});

test('names and keys stay text, and a key has controls of its own', async () => {
  const [name, key] = ['<img src=x onerror=alert(1)>&#"', '</script><b>acme</b>'];
  const { url, registry } = await startDashboard({ breakers: { [name]: {} } });
  await play(registry.get(name).forKey(key), 'FF');
  await page.goto(url);
  await rows().filter({ hasText: name }).click();
  await shows('Keys', key);
  expect(await page.locator('main img, main b').count()).toBe(0);

  await press('Reset', region('Keys').getByRole('listitem').filter({ hasText: key }));
  await shows('Keys', '0 of 1 key not closed');
  await page.getByLabel('Any other key').fill('globex');
  await press('Force open', region('Keys'));
  await shows('Keys', 'Set by an operator');
  expect([registry.get(name).state, registry.get(name).forKey('globex').state]).toEqual(['closed', 'forced-open']);
  expect(complaints).toEqual([]);
});

test("a pool's target is taken out from its row", async () => {
  const targets = ['http://ann:secret@a', 'http://ann:secret@b'];
  const { url, registry } = await startDashboard({ breakers: { pool: { targets } } });
  await page.goto(url);
  await press('Force open', region('Targets').getByRole('listitem').filter({ hasText: 'http://b' }));
  await shows('Breakers', '1 of 2 targets not closed');
  expect(registry.get('pool').forKey(targets[1]).state).toBe('forced-open');
});

test('a recovering breaker says how much it admits, and with controls off the page has none', async () => {
  const { url, registry } = await startDashboard({
    dashboard: { public: true },
    breakers: { payments: { openFor: 1, recovery: { steps: ['20%'], stepFor: '1h' } } },
  });
  await play(registry.get('payments'), 'FF');
  await page.goto(url);
  await shows('Chosen breaker', 'The next call is a probe');
  await play(registry.get('payments'), 'S');
  await shows('Chosen breaker', 'Admitting 20% of calls');
  expect(await page.getByRole('button').count()).toBe(0);
});

test("with shared state it shows the fleet's view, and a control reaches the other instances", async () => {
  const redis = await startRedis();
  const client = new Redis(redis.port, '127.0.0.1');
  const start = () => startDashboard({ sharedState: redisState(client) });
  const [one, other] = [await start(), await start()];
  try {
    await play(one.registry.get('payments'), 'S');
    await page.goto(one.url);
    await shows('Chosen breaker', /^Fleet: closed$/);
    await play(other.registry.get('payments'), 'FF');
    await shows('Breakers', /^Open on 1 of \d calling instance/);
    await press('Force open');
    await shows('Chosen breaker', 'Set by an operator');
    await page.goto(other.url);
    await shows('Chosen breaker', 'Fleet: forced-open on every instance');

    await redis.stop();
    await shows('Chosen breaker', 'Out of touch with the fleet');
    await region('Chosen breaker').getByRole('button', { name: 'Reset' }).click();
    await page.getByRole('dialog').getByText('the others once it is back in touch').waitFor();
  } finally {
    await Promise.all([one.close(), other.close()]);
    client.disconnect();
    await redis.stop();
  }
});

test('it works behind Basic authentication, and a control that is refused says so', async () => {
  const canActivate = (context) => {
    const { headers, method } = context.switchToHttp().getRequest();
    if (headers.authorization === `Basic ${btoa('ann:sesame')}`) return method === 'GET';
    context.switchToHttp().getResponse().header('WWW-Authenticate', 'Basic');
    throw new UnauthorizedException();
  };
  const { url, registry } = await startDashboard({ dashboard: { guards: [{ canActivate }], controls: true } });
  await page.goto(url.replace('//', '//ann:sesame@'));
  await press('Force open');
  expect(await page.getByRole('alert').innerText()).toContain('403');
  expect(registry.get('payments').state).toBe('closed');
});

test("a form on another origin's page cannot press a control", async () => {
  const { url, registry } = await startDashboard();
  const form = `<form method="post" action="${url}/api/force-open?breaker=payments"><button>Go</button></form>`;
  const other = await startDashboard({
    prepare: (app) => app.use('/form', (_request, response) => response.send(form)),
  });
  await page.goto(`${other.origin}/form`);
  await page.getByRole('button').click();
  await page.getByText('Controls refuse cross-site requests').waitFor();
  expect(registry.get('payments').state).toBe('closed');
});

test('among 1,000 breakers the open one is on top, and any other is found by name, on a phone too', async () => {
  const breakers = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`service-${index}`, {}]));
  const { url, registry } = await startDashboard({ breakers });
  await play(registry.get('service-987'), 'FF');
  await page.setViewportSize({ width: 360, height: 740 });
  await page.goto(url);
  await shows('Breakers', 'The worst 50 of 1,000 breakers');
  expect(await rows().first().innerText()).toContain('service-987');
  await page.getByRole('button', { name: 'Show more' }).click();
  await shows('Breakers', 'The worst 100 of');

  await page.getByRole('searchbox').fill('-640');
  await rows().filter({ hasText: 'service-640' }).click();
  await shows('Chosen breaker', 'service-640');
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  expect(complaints).toEqual([]);
});

test('the page says when it is out of date, and carries on once the app is back', async () => {
  const { url, close } = await startDashboard();
  await page.goto(url);
  await shows('Breakers', 'payments');
  await close();
  await page.getByRole('alert').getByText('out of date').waitFor();

  await startDashboard({ port: Number(new URL(url).port), breakers: { restarted: {} } });
  await shows('Breakers', 'restarted');
  expect(await page.getByRole('alert').count()).toBe(0);
});
