import { expect, test } from '@jest/globals';
import { play } from '../support/calls.js';
import { page, region, rows, shows } from '../support/chromium.js';
import { startDashboard } from '../support/dashboard.js';

const breakers = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`service-${index}`, {}]));
const rowOf = (name: string) => rows().filter({ has: page.getByText(name, { exact: true }) });
const focused = () => page.locator(':focus').innerText();
const titleBecomes = (start: string) => page.locator('title').evaluate(waitForTitle, start);

/** Runs in the page, whose policy forbids what `waitForFunction` does. */
async function waitForTitle(title, start) {
  while (!title.textContent.startsWith(start)) await new Promise((resolve) => setTimeout(resolve, 50));
}

test("choosing breakers hides no silence, and shows no breaker's details under another's name", async () => {
  const { url, close } = await startDashboard({ breakers });
  await page.clock.install();
  await page.goto(`${url}#breaker=service-0`);
  await shows('Chosen breaker', 'service-0');
  await close();
  // With the page's clock stopped, no more time passes than is stated here.
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 1000));
  for (const name of ['service-1', 'service-2', 'service-3']) {
    await rowOf(name).dispatchEvent('click');
    await shows('Details', name);
    await page.clock.runFor(3000);
  }
  expect(await page.getByRole('banner').innerText()).toMatch(/Disconnected[^]*out of date/);
  expect(await region('Details').innerText()).toBe(
    'The details of “service-3” cannot be loaded until the app answers.',
  );
});

test('a page that is out of date says so in view and in its title, and carries on once the app is back', async () => {
  const { url, close } = await startDashboard({ breakers });
  await page.setViewportSize({ width: 360, height: 600 });
  await page.goto(url);
  await rowOf('service-39').click();
  await region("This breaker's incidents").scrollIntoViewIfNeeded();
  await close();
  const banner = page.getByRole('alert').getByText('out of date');
  expect((await banner.boundingBox()).y).toBeGreaterThan(0);
  await titleBecomes('Out of date');
  expect(await region('Chosen breaker').getByRole('button', { name: 'Reset' }).isDisabled()).toBe(true);

  await startDashboard({ port: Number(new URL(url).port), breakers: { restarted: {} } });
  await shows('Details', 'There is no breaker named “service-39”');
  expect(await page.getByRole('alert').count()).toBe(0);
});

test("the tab's title has the worst standing, also while the tab is hidden", async () => {
  const { url, registry } = await startDashboard({ breakers });
  await page.addInitScript("Object.defineProperty(document, 'hidden', { value: true })");
  await page.goto(url);
  await titleBecomes('40 healthy');
  await play(registry.get('service-7'), 'FF');
  await titleBecomes('1 open');
  expect(await page.title()).toBe('1 open · Circuit breakers');
});

test('the keyboard leads from a row to its details and back, and a control keeps the focus', async () => {
  const { url } = await startDashboard({ breakers });
  await page.goto(url);
  await rowOf('service-2').press('Enter');
  await shows('Chosen breaker', 'service-2');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').getByRole('button', { name: 'Force open' }).press('Enter');
  await shows('Chosen breaker', 'Set by an operator');
  expect(await focused()).toBe('Force open');
  await page.keyboard.press('Escape');
  expect(await focused()).toMatch(/^service-2\s/);
});

test('a row keeps the focus, and the list its scroll position, when the ranking changes', async () => {
  const { url, registry } = await startDashboard({ breakers });
  await page.goto(url);
  await rowOf('service-30').focus();
  const scrolled = () =>
    region('Breakers')
      .getByRole('list')
      .evaluate(({ scrollTop }) => scrollTop);
  const before = await scrolled();
  await play(registry.get('service-30'), 'FF');
  await shows('Breakers', 'Next probe');
  expect([await focused(), await scrolled()]).toEqual([expect.stringMatching(/^service-30\s/), before]);
});

test('the details stay with their breaker once someone uses them', async () => {
  const { url, registry } = await startDashboard({ breakers });
  await page.goto(url);
  await page.getByLabel('Find a key').focus();
  await play(registry.get('service-30'), 'FF');
  await shows('Breakers', 'Next probe');
  expect(await region('Chosen breaker').getByRole('heading').innerText()).toBe('service-0');
});

test('on a phone, going back to the list finds it where it was', async () => {
  const { url } = await startDashboard({ breakers });
  await page.setViewportSize({ width: 360, height: 600 });
  await page.goto(url);
  await rowOf('service-30').scrollIntoViewIfNeeded();
  const before = await rowOf('service-30').boundingBox();
  await rowOf('service-30').click();
  await page.getByRole('link', { name: 'All breakers' }).click();
  await rowOf('service-30').waitFor();
  expect([await rowOf('service-30').boundingBox(), await focused()]).toEqual([
    before,
    expect.stringMatching(/^service-30/),
  ]);
});
