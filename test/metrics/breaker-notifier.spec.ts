import { expect, it } from '@jest/globals';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { deferred, play } from '../support/calls.js';
import { breakEndpoint, callHost, HOSTS } from '../support/hosts.js';
import { BreakerNotifier } from './breaker-notifier.js';
import { startApp } from './traffic.js';

it('is the notifier that the docs show', () => {
  expect(readFileSync('docs/metrics.md', 'utf8')).toContain(readFileSync('test/metrics/breaker-notifier.ts', 'utf8'));
});

it('posts trips and recoveries in order, with hosts and endpoints but no other keys or targets, and outlives a webhook that fails', async () => {
  const texts = [];
  const allCame = deferred();
  const webhook = createServer(async (request, response) => {
    texts.push((await json(request)).text);
    if (texts.length === 1) request.socket.destroy();
    else response.writeHead(texts.length === 2 ? 500 : 200, { connection: 'close' }).end();
    if (texts.length === 6) allCame.resolve();
  }).listen(0, '127.0.0.1');
  await once(webhook, 'listening');
  const url = { provide: 'WEBHOOK_URL', useValue: `http://127.0.0.1:${webhook.address().port}` };
  const { app, registry } = await startApp(HOSTS, { providers: [url, BreakerNotifier] });

  await play(registry.get('keyed').forKey('tenant'), 'F');
  await play(registry.get('tripped'), 'S FF S');
  await play(registry.get('pool'), 'F');
  registry.get('tripped').reset();
  await callHost(app, 'down.test', { status: 503, times: 30 });
  await breakEndpoint(app, 'partly.test');
  registry.get('http').forKey('partly.test').reset();
  await allCame.promise;
  await once(webhook.close(), 'close');

  expect(texts).toEqual([
    'tripped is open (consecutiveFailures)',
    'A target of pool is open (consecutiveFailures)',
    'tripped is closed',
    expect.stringMatching(/^down.test is open/),
    expect.stringMatching(/^partly.test: GET \/reports is open/),
    'partly.test: GET /reports is closed',
  ]);
});
