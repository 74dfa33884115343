import { expect, test } from '@jest/globals';
import { deferred, play } from '../support/calls.js';
import { answer, ask, itemOf, page, press, shows } from '../support/chromium.js';
import { startDashboard } from '../support/dashboard.js';

test("the dialog says that a target's override changes nothing while the pool has one", async () => {
  const { url, registry } = await startDashboard({ breakers: { pool: { targets: ['alpha', 'beta'] } } });
  registry.get('pool').forceClosed();
  await page.goto(url);
  const dialog = await ask('Force open', itemOf('Targets', 'beta'));
  expect(dialog).toContain('This will not change traffic. The whole breaker is forced closed');
  expect(dialog).not.toMatch(/refuses every call|no calls/);
  await answer('Force open');
  await shows('Targets', "forced open, but the breaker's override wins");
});

test('the dialog and the details say that a breaker that only observes refuses nothing', async () => {
  const { url } = await startDashboard({ breakers: { payments: { observeOnly: true } } });
  await page.goto(url);
  const dialog = await ask('Force open');
  expect(dialog).toContain('it refuses no call in any state');
  expect(dialog).not.toContain('refuses every call');
  await answer('Force open');
  await shows('Chosen breaker', 'Calls would be refused, but this breaker only observes');
});

test('the dialog says that a reset does not close what a gauge holds open', async () => {
  const { url, registry } = await startDashboard();
  registry.get('payments').watch(() => 10, { openAt: 5, closeAt: 1 });
  await page.goto(url);
  await shows('Chosen breaker', 'Held until the gauge falls');
  expect(await ask('Reset')).toContain('it will be open until the gauge falls');
});

test("a breaker's reset names the overrides that it ends, also one that is set while the dialog is open", async () => {
  const { url, registry } = await startDashboard();
  registry.get('payments').forKey('acme').forceOpen();
  await page.goto(url);
  expect(await ask('Reset')).toContain('This also ends the override of 1 key: acme (forced open).');
  registry.get('payments').forKey('globex').forceClosed();
  await page.getByRole('dialog').getByText('2 keys: acme (forced open), globex (forced closed)').waitFor();
  await answer('Cancel');
  expect(registry.get('payments').forKey('acme').state).toBe('forced-open');
});

test('a slow control offers no Cancel, and one that times out is not said to have failed', async () => {
  const verdict = deferred();
  const canActivate = (context) => context.switchToHttp().getRequest().method === 'GET' || verdict.promise;
  const { url } = await startDashboard({ dashboard: { guards: [{ canActivate }], controls: true } });
  await page.clock.install();
  await page.goto(url);
  await press('Force open');
  expect(await page.getByRole('status').innerText()).toContain('It cannot be taken back');
  expect(await page.getByRole('button', { name: 'Cancel' }).count()).toBe(0);

  await page.clock.fastForward(10_000);
  await page.getByRole('alert').getByText('may or may not have taken effect').waitFor();
  verdict.resolve(true);
  await shows('Chosen breaker', 'Set by an operator');
});

test.each([
  [504, 'may or may not have taken effect'],
  [302, 'refused, so nothing changed'],
])('a control that is answered with %i: %s', async (status, notice) => {
  const { url } = await startDashboard({
    prepare: (app) =>
      app.use('/breakers/api/force-open', (_request, response) => response.location('/breakers').sendStatus(status)),
  });
  await page.goto(url);
  await press('Force open');
  expect(await page.getByRole('alert').innerText()).toContain(notice);
});

test('without shared state, a control is meant for the instance that the page shows', async () => {
  const { url, view } = await startDashboard();
  await page.goto(url);
  const [request] = await Promise.all([page.waitForRequest(/force-open/), press('Force open')]);
  expect(new URL(request.url()).searchParams.get('instance')).toBe((await view()).instance);
});

test.each([
  ['acme ', 'acme␣', true],
  ['ac\u200bme', 'ac\\u{200b}me', false],
])('the key %j cannot pass for acme', async (key, shown, findsAcme) => {
  const { url, registry } = await startDashboard();
  await play(registry.get('payments').forKey('acme'), 'S');
  await page.goto(url);
  await page.getByLabel('Find a key').fill(key);
  if (findsAcme) await page.getByRole('button', { name: 'Control it anyway' }).click();
  expect(await ask('Force open', itemOf('Keys', shown))).toMatch(/spaces or hidden characters[^]*Check its spelling/);
  await answer('Force open');
  await itemOf('Keys', shown).getByText('forced open').waitFor();
  await shows('Incidents', shown);
  expect(registry.get('payments').forKey('acme').state).toBe('closed');
});

test('the dialog says when a control leaves a pool no target, and when it takes the health check down', async () => {
  const { url, registry } = await startDashboard({
    breakers: { pool: { targets: ['alpha', 'beta'], critical: true } },
  });
  await page.goto(`${url}#breaker=pool&circuit=beta`);
  expect(await ask('Force open', itemOf('Targets', 'beta'))).not.toMatch(/refuse every call|health/);
  registry.get('pool').forKey('alpha').forceOpen();
  await page.getByRole('dialog').getByText('the pool will refuse every call').waitFor();
  expect(await page.getByRole('dialog').innerText()).toContain('will report down');
  await answer('Cancel');
  expect(await ask('Force open')).toContain('will report down');
  await answer('Cancel');
  expect(await ask('Force closed')).not.toContain('health');
});

test('the notice of a refusal is shown once, and goes when a retry succeeds', async () => {
  const verdicts = [false, false, true];
  const canActivate = (context) => context.switchToHttp().getRequest().method === 'GET' || verdicts.shift();
  const { url } = await startDashboard({ dashboard: { guards: [{ canActivate }], controls: true } });
  await page.goto(url);
  for (const notices of [1, 1, 0]) {
    await Promise.all([page.waitForResponse(/force-open/), press('Force open')]);
    await page.getByRole('status').waitFor({ state: 'detached' });
    expect(await page.getByRole('alert').count()).toBe(notices);
  }
});
