import { describe, expect, test } from '@jest/globals';
import { play } from '../support/calls.js';
import { PLATFORMS, startDashboard } from '../support/dashboard.js';

const payments = { breaker: 'payments' };

describe.each(PLATFORMS)('on %s', (_name, adapter) => {
  test('each control takes effect and is logged with its user, even one that changes no state', async () => {
    const canActivate = (context) => Boolean((context.switchToHttp().getRequest().user = { username: 'ann' }));
    const dashboard = { guards: [{ canActivate }], controls: true };
    const { control, registry, logged } = await startDashboard({ adapter, dashboard });
    for (const [name, state] of [
      ['force-open', 'forced-open'],
      ['force-closed', 'forced-closed'],
      ['reset', 'closed'],
      ['reset', 'closed'],
    ]) {
      logged.length = 0;
      expect(await (await control(name, payments)).json()).toMatchObject({ name: 'payments', state });
      expect(registry.get('payments').state).toBe(state);
      expect(logged).toContain(`Breaker "payments": ${name} from the dashboard, by "ann" at "127.0.0.1"`);
    }
  });

  test.each([undefined, 'false'])('controls are off when the option is %o', async (controls) => {
    const { control, registry, view } = await startDashboard({ adapter, dashboard: { public: true, controls } });
    expect((await control('force-open', payments)).status).toBe(403);
    expect(registry.get('payments').state).toBe('closed');
    expect((await view()).controls).toBe(false);
  });

  test('controls refuse cross-site requests and GET, also where CORS lets everyone in', async () => {
    const prepare = (app) => app.enableCors({ origin: true, credentials: true });
    const { control, registry, origin, url } = await startDashboard({ adapter, prepare });
    for (const headers of [
      { 'sec-fetch-site': 'cross-site' },
      { 'sec-fetch-site': 'same-site' },
      { origin: 'http://other.example' },
      { origin: 'http://other.example', 'x-forwarded-host': 'other.example' },
      { origin: 'http://127.0.0.1' },
      { origin: 'null' },
    ]) {
      expect([headers, (await control('force-open', payments, headers)).status]).toEqual([headers, 403]);
    }
    expect((await fetch(`${url}/api/force-open?breaker=payments`)).status).toBe(404);
    expect(registry.get('payments').state).toBe('closed');

    const throughProxy = { origin: 'https://shop.example', 'sec-fetch-site': 'same-origin' };
    for (const headers of [{ origin }, throughProxy]) expect((await control('reset', payments, headers)).ok).toBe(true);
  });

  test('any text can name a breaker or a key, and stays on one log line', async () => {
    const [name, key] = [`../a/b?c=d&e#é ${'x'.repeat(120)}`, '<b>\nWARN forged+%'];
    const { control, registry, logged } = await startDashboard({ adapter, breakers: { [name]: {} } });
    await control('force-open', { breaker: name, key });
    expect([registry.get(name).state, registry.get(name).forKey(key).state]).toEqual(['closed', 'forced-open']);
    expect(logged.join()).toContain(JSON.stringify(key));
    expect(logged.join()).not.toContain('\n');
  });
});

test('a key is reset on its own', async () => {
  const { control, registry } = await startDashboard();
  const keys = ['acme', 'globex'].map((key) => registry.get('payments').forKey(key));
  for (const key of keys) await play(key, 'FF');
  await control('reset', { ...payments, key: 'acme' });
  expect(keys.map(({ state }) => state)).toEqual(['closed', 'open']);
});

test("a breaker's reset is logged with the overrides that it ends", async () => {
  const { control, registry, logged } = await startDashboard();
  for (const key of ['acme', 'globex']) registry.get('payments').forKey(key).forceOpen();
  await control('reset', payments);
  expect(logged.join()).toContain('This ends the overrides of key "acme", key "globex"');
});

test('a target is addressed as it is shown, also when another differs only in its login', async () => {
  const targets = ['http://ann:secret@db', 'http://bob:secret@db'];
  const { control, registry, logged } = await startDashboard({ breakers: { pool: { targets } } });
  const answer = await (await control('force-open', { breaker: 'pool', target: 'http://db (2)' })).json();
  expect(answer.target).toBe('http://db (2)');
  expect(targets.map((target) => registry.get('pool').forKey(target).state)).toEqual(['closed', 'forced-open']);
  expect(logged.join()).not.toContain('secret');
});

test.each([
  ['force-open', '', 400, "expected a breaker's name"],
  ['force-open', 'breaker=payments&key=', 400, 'key is ""'],
  ['force-open', 'breaker=payments&kye=acme', 400, 'Did you mean "key"?'],
  ['force-open', 'breaker=payments&breaker=pool', 400, 'more than once'],
  ['force-open', 'breaker=payments&target=a', 400, 'is no pool'],
  ['force-open', 'breaker=pool&key=a', 400, 'is a pool'],
  ['force-open', 'breaker=pool&target=c', 404, 'has no target "c"'],
  ['force-open', 'breaker=paymnets', 404, 'Did you mean "payments"?'],
  ['force-open', 'breaker=payments&instance=other:1', 409, 'was meant for the instance "other:1"'],
  ['constructor', 'breaker=payments', 404, 'Use force-open, force-closed, reset'],
])('%s?%s changes nothing and names the cause', async (name, query, statusCode, cause) => {
  const { control, logged } = await startDashboard({ breakers: { payments: {}, pool: { targets: ['a', 'b'] } } });
  expect(await (await control(name, query)).json()).toMatchObject({
    statusCode,
    message: expect.stringContaining(cause),
  });
  expect(logged).toEqual([]);
});
