import { expect, test } from '@jest/globals';
import { play } from '../support/calls.js';
import { itemOf, page, press, region, shows } from '../support/chromium.js';
import { startDashboard } from '../support/dashboard.js';
import { eventually } from '../support/fleet/eventually.js';

const listedKeys = () => region('Keys').getByRole('link').allInnerTexts();

test('any of 70 open keys is reached by paging, by search and by link', async () => {
  const { url, registry } = await startDashboard({ breakers: { payments: { critical: true }, webhooks: {} } });
  registry.get('payments').forceOpen();
  for (let key = 1; key <= 70; key++) await play(registry.get('webhooks').forKey(`tenant-${key}`), 'FF');
  await page.goto(url);
  await region('Incidents').getByRole('link', { name: 'tenant-1 and 69 more keys' }).click();
  await region('Keys').getByRole('button', { name: 'Next' }).click();
  await shows('Keys', 'Page 2 of 4');
  expect(await listedKeys()).toEqual(Array.from({ length: 20 }, (_, index) => `tenant-${21 + index}`));

  await region('Keys').getByRole('link', { name: 'tenant-35' }).click();
  await page.reload();
  await itemOf('Keys', 'tenant-35').getByText('open', { exact: true }).waitFor();
  expect(await listedKeys()).toEqual(['tenant-35']);

  await page.getByLabel('Find a key').fill('tenant-7');
  await shows('Keys', 'tenant-70');
  expect([await listedKeys(), page.url()]).toEqual([
    ['tenant-7', 'tenant-70'],
    `${url}#breaker=webhooks&circuit=tenant-7`,
  ]);
});

test('a key can be forced before the first keyed call', async () => {
  const { url, registry } = await startDashboard();
  await page.goto(url);
  await page.getByLabel('Find a key').fill('acme');
  await press('Force open', itemOf('Keys', 'acme'));
  await shows('Keys', '1 of 1 key not closed');
  await expect(registry.get('payments').execute(() => 'served', { key: 'acme' })).rejects.toThrow(/open/);
});

test('a partial search lists the real keys first, and only they have controls at once', async () => {
  const { url, registry } = await startDashboard();
  await play(registry.get('payments').forKey('acme-corp'), 'S');
  await page.goto(url);
  await page.getByLabel('Find a key').fill('acme');
  await shows('Keys', 'No key here is named exactly acme.');
  expect(await region('Keys').getByRole('listitem').first().innerText()).toMatch(/^acme-corp[^]*Force open/);
  expect(await region('Keys').getByRole('button', { name: 'Force open' }).count()).toBe(1);

  await region('Keys').getByRole('button', { name: 'Control it anyway' }).click();
  await press('Force open', itemOf('Keys', 'named exactly'));
  await shows('Keys', '1 of 2 keys not closed');
  expect(registry.get('payments').forKey('acme').state).toBe('forced-open');
});

test("Enter on a key's link leaves the focus on it", async () => {
  const { url, registry } = await startDashboard();
  for (const key of ['acme', 'globex']) registry.get('payments').forKey(key).forceOpen();
  await page.goto(url);
  await region('Keys').getByRole('link', { name: 'globex' }).press('Enter');
  await itemOf('Keys', 'acme').waitFor({ state: 'detached' });
  expect(await page.locator(':focus').allInnerTexts()).toEqual(['globex']);
});

test("on a phone, a key's link opens with the key in sight, and Escape leads back to the list", async () => {
  const { url, registry } = await startDashboard();
  await play(registry.get('payments').forKey('acme'), 'FF');
  await page.setViewportSize({ width: 360, height: 600 });
  const link = region('Incidents').getByRole('link', { name: 'acme' });
  for (const open of [() => page.goto(`${url}#breaker=payments&circuit=acme`), () => link.click()]) {
    await open();
    await eventually(async () => {
      const { y, height } = await itemOf('Keys', 'acme').boundingBox();
      expect([y > 0, y + height <= 600]).toEqual([true, true]);
    });
    await page.keyboard.press('Escape');
    await link.waitFor();
  }
  expect(await page.locator(':focus').innerText()).toContain('acme');
});

test('a large incident that lasts is above sixty small ones that came later', async () => {
  const { url, registry } = await startDashboard();
  await play(registry.get('payments').forKey('large'), 'FF' + 'S'.repeat(100));
  for (let key = 0; key < 60; key++) registry.get('payments').forKey(key).forceOpen();
  await page.goto(url);
  expect(await region('Incidents').getByRole('listitem').first().innerText()).toMatch(/large[^]*100 calls refused/);
});
