import { afterEach, expect, jest, test } from '@jest/globals';
import { outcomeOf } from '../support/calls.js';
import { complaints, itemOf, page, press, region, shows } from '../support/chromium.js';
import { CLOCKS_ONLY, startDashboard } from '../support/dashboard.js';
import { eventually } from '../support/fleet/eventually.js';
import { breakEndpoint, callHost, HOSTS } from '../support/hosts.js';

afterEach(() => jest.useRealTimers());

const start = (http = {}) => startDashboard({ modules: [HOSTS], defaults: {}, breakers: { http } });

test('the list and the title name hosts, and a link leads to the controls of one', async () => {
  const { app, url, registry } = await start();
  for (const host of ['a.test', 'b.test']) await callHost(app, host, { status: 503, times: 30 });
  await breakEndpoint(app, 'partly.test');
  for (let host = 0; host < 4; host++) await callHost(app, `well-${host}.test`);
  await page.goto(url);
  await eventually(async () => expect(await page.title()).toBe('2 hosts open · Circuit breakers'));
  await shows('Breakers', 'and 2 more hosts');
  await shows('Incidents', 'a.test and 1 more host');
  await shows('Incidents', 'http › partly.test › GET /reports');
  expect(await region('Hosts').getByRole('listitem').count()).toBe(7);
  expect(await itemOf('Hosts', 'partly.test').innerText()).toMatch(
    /degraded[^]*in flight[^]*GET \/reports\s+(half-)?open/,
  );

  await region('Breakers').getByRole('link', { name: 'well-0.test' }).click();
  await itemOf('Hosts', 'a.test').waitFor({ state: 'detached' });
  await press('Force open', itemOf('Hosts', 'well-0.test'));
  await eventually(async () => expect(await page.title()).toBe('3 hosts open · Circuit breakers'));
  expect([registry.get('http').forKey('well-0.test').state, complaints]).toEqual(['forced-open', []]);
});

test('a trial is one sentence for the breaker and for each host', async () => {
  const { app, url, registry } = await start({ observeOnly: true });
  for (const host of ['a.test', 'b.test']) await callHost(app, host);
  const { counts } = registry.get('http').core.peek('a.test');
  for (const count of ['wouldRefuse', 'wouldRefuse', 'wouldRefuseButSucceeded', 'wouldHold', 'wouldTimeOut'])
    counts.addToTrial(count);
  await page.goto(url);
  const sentence =
    'Enforcing would have refused 2 calls (1 of which succeeded), made 1 call wait and timed out 1 call.';
  await shows('Breakers', sentence);
  await shows('Chosen breaker', sentence);
  expect(await itemOf('Hosts', 'a.test').innerText()).toContain(sentence);
  expect(await itemOf('Hosts', 'b.test').innerText()).toContain('Enforcing would have changed nothing so far.');
});

test.each([
  ['slow', /execute\(\) takes \d+ ms there, and 10 ms on the other targets/],
  ['failing', /\d+% of the calls of execute\(\) fail there, and 0% on the other targets/],
])('a pool says which target it holds back as %s, and why', async (reason, why) => {
  jest.useFakeTimers(CLOCKS_ONLY);
  const targets = ['http://a', 'http://me:secret@b', 'http://c'];
  const { url, registry } = await startDashboard({ defaults: {}, breakers: { pool: { targets } } });
  const pool = registry.get('pool');
  let turns = 0;
  async function list({ target }) {
    const isBad = target === targets[1];
    jest.advanceTimersByTime(isBad && reason === 'slow' ? 300 : 10);
    if (isBad && reason === 'failing' && ++turns % 2 === 0) throw new Error('down');
  }
  const isHeldBack = () => pool.snapshot().targets[1].heldBack !== undefined;
  for (let call = 0; call < 5000 && !isHeldBack(); call++) await outcomeOf(pool.execute(list));
  expect(pool.snapshot().targets[1]).toMatchObject({ state: 'closed', heldBack: { reason } });
  await page.goto(url);
  await shows('Breakers', /b\/? is held back/);
  expect(await region('Breakers').innerText()).toMatch(why);
  expect(await itemOf('Targets', 'held back').innerText()).toMatch(
    new RegExp(`Gets \\d+% of its turns, because ${why.source}`),
  );
  expect(await page.content()).not.toContain('secret');
});
