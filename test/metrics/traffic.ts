// An app and a mix of calls, shared by the specs of both exporters.
import { afterEach } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { deferred, never, outcomeOf, play } from '../support/calls.js';

const BREAKERS = {
  mixed: { trip: false, bulkhead: { maxConcurrent: 1 } },
  tripped: { trip: { consecutiveFailures: 2 }, openFor: '1h' },
  keyed: { trip: { consecutiveFailures: 1 }, openFor: '1h' },
  pool: { trip: { consecutiveFailures: 1 }, openFor: '1h', targets: ['http://me:secret@a', 'http://me:secret@b'] },
};

const open = new Set();

afterEach(async () => {
  for (const app of open) await app.close();
  open.clear();
});

export async function startApp(metrics, { adapter, providers = [] } = {}) {
  const imports = [CircuitBreakerModule.forRoot({ breakers: BREAKERS, logger: false }), ...[metrics].flat()];
  const module = await Test.createTestingModule({ imports, providers }).compile();
  const app = await module.createNestApplication(...(adapter ? [adapter] : []), { logger: false }).init();
  open.add(app);
  return { app, registry: app.get(CircuitBreakerRegistry), close: () => (open.delete(app), app.close()) };
}

export async function sendTraffic(registry) {
  const mixed = registry.get('mixed');
  const fail = () => Promise.reject(new Error('down'));
  await play(mixed, 'SSS');
  await mixed.execute(fail, { retry: { attempts: 3, delay: 0 }, fallback: () => 'spare' });
  await outcomeOf(mixed.execute(() => Promise.reject(new RangeError()), { ignoreErrors: [RangeError] }));
  const slow = deferred();
  const holder = mixed.execute(() => slow.promise);
  await play(mixed, 'S');
  slow.resolve('ok');
  await holder;
  await outcomeOf(mixed.execute(never, { timeout: 30 }));

  await play(registry.get('tripped'), 'FF SSS');
  await play(registry.get('keyed').forKey('secret-tenant'), 'F S');
  await play(registry.get('pool'), 'F');
  await play(registry.register('late "one"\n\\'), 'S');
}

/** A breaker's totals as the metrics give them. `read(metric, breaker, label)` adds up the series that match. */
export function totalsFrom(read, name) {
  return {
    successes: read('calls', name, 'success'),
    clientErrors: read('client_errors', name),
    failures: read('calls', name, 'failure'),
    ignored: read('calls', name, 'ignored'),
    timeouts: read('timeouts', name),
    rejected: read('calls', name, 'rejected'),
    retries: read('retries', name),
    fallbacks: read('fallbacks', name),
    opens: read('transitions', name, 'open'),
  };
}
