import { expect, test } from '@jest/globals';
import { UnauthorizedException } from '@nestjs/common';
import helmet from 'helmet';
import { play } from '../support/calls.js';
import { complaints, itemOf, page, press, region, rows, shows } from '../support/chromium.js';
import { PLATFORMS, startDashboard } from '../support/dashboard.js';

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
  await shows('Chosen breaker', /2 .*in a row/);
  expect(await rows().first().innerText()).toMatch(/payments\s+open[^]*Next probe in \d+ min/);
  await shows('Incidents', 'ongoing for');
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

  await press('Reset', itemOf('Keys', key));
  await shows('Keys', '0 of 1 key not closed');
  await page.getByLabel('Find a key').fill('globex');
  await press('Force open', itemOf('Keys', 'globex'));
  await shows('Keys', 'Set by an operator');
  expect([registry.get(name).state, registry.get(name).forKey('globex').state]).toEqual(['closed', 'forced-open']);
  expect(complaints).toEqual([]);
});

test("a pool's target is taken out from its row", async () => {
  const targets = ['http://ann:secret@a', 'http://ann:secret@b'];
  const { url, registry } = await startDashboard({ breakers: { pool: { targets } } });
  await page.goto(url);
  await press('Force open', itemOf('Targets', 'http://b'));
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
  expect(await page.getByRole('alert').innerText()).toMatch(/refused, so nothing changed.*403/);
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

  await page.getByLabel('Filter by name').fill('-640');
  await rows().filter({ hasText: 'service-640' }).click();
  await shows('Chosen breaker', 'service-640');
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  expect(complaints).toEqual([]);
});
