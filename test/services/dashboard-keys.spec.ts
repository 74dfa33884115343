import { expect, test } from '@jest/globals';
import { play } from '../support/calls.js';
import { itemOf, page, press, region, shows } from '../support/chromium.js';
import { startDashboard } from '../support/dashboard.js';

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
