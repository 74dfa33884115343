// Plays an outage and a recovery on the real shop. It fails if the shop does not ride them out.
import { NestFactory } from '@nestjs/core';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { setTimeout as sleep } from 'node:timers/promises';
import { AppModule } from '../app.module.js';
import { Fakes } from '../fakes/fakes.js';
import { visit, type Visit } from './customer.js';
import { Timeline } from './timeline.js';

const VISIT_GAP_MS = 50;
const GIVE_UP_SECONDS = 25;

const app = await NestFactory.create(AppModule, { logger: ['error'] });
await app.listen(0, '127.0.0.1');
const shop = await app.getUrl();
const registry = app.get(CircuitBreakerRegistry);
const { recommendations, shipping, 'supplier-2': supplier } = app.get(Fakes).servers;
const troubled = { recommendations, shipping, 'supplier-2': supplier };

console.log('Customers keep visiting the shop. A row shows one visit in each second, and * a change of state.\n');
const timeline = new Timeline(troubled);
registry.events$.subscribe((event) => timeline.event(event));

/** Sends customers for a second at a time, until `isOver` holds for the last of them. */
async function serveUntil(isOver: (last: Visit) => boolean): Promise<void> {
  while (timeline.seconds < GIVE_UP_SECONDS) {
    const rowEnds = Math.floor(timeline.seconds) + 1;
    let last: Visit;
    do {
      await sleep(VISIT_GAP_MS);
      last = await visit(shop);
      if (!last.page.startsWith('200')) throw new Error(`A product page failed: ${last.page}.`);
    } while (timeline.seconds < rowEnds);
    timeline.row(last);
    if (isOver(last)) return;
  }
  throw new Error(`The story did not play out in ${GIVE_UP_SECONDS} s.`);
}

try {
  timeline.scene('All is well.');
  await serveUntil(() => timeline.seconds >= 2);

  timeline.scene('Outage: recommendations, shipping and one of three supplier instances fail.');
  for (const server of Object.values(troubled)) server.condition = 'failing';
  // Opening a second time means that a probe found the dependency still down.
  await serveUntil(() => registry.get('shippingQuotes').snapshot().totals.opens >= 2 && timeline.seconds >= 9);

  timeline.scene('They heal. The next probes find that out, and traffic returns a little at a time.');
  for (const server of Object.values(troubled)) server.condition = 'healthy';
  await serveUntil(({ health, checkout }) => health === 'up' && checkout.startsWith('201'));

  timeline.scene('Recovered. Every product page was served.\n');
  console.table(Object.fromEntries(registry.list().map((breaker) => [breaker.name, breaker.snapshot().totals])), [
    'successes',
    'failures',
    'rejected',
    'retries',
    'fallbacks',
    'opens',
  ]);
} finally {
  await app.close();
}
