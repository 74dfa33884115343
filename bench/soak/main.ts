// Drives calls through every feature at once, on real timers, and audits the books. `--calls` and `--seed` are optional.
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';
import { CircuitBreakerPrometheusModule } from 'nestjs-firebreak/prometheus';
import { getEventListeners } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { boot, ignore, times } from '../calls/case.js';
import { seeded } from '../outages/random.js';
import { check, checkTotals, countEvents, freeSlots, heapMb, sumOf } from './audit.js';
import { startChaos } from './chaos.js';
import { Dependency } from './dependency.js';
import { mixedKinds } from './mixed-kinds.js';
import { rules, Service, SLOTS } from './service.js';
import { Spinners } from './spinners.js';
import { Traffic } from './traffic.js';
import { badInput, patience, payments, tenantLimits } from './trials.js';

const CALLERS = 500;
const STAGES = 10;
const MOST_GROWTH_MB = 3;

const { values } = parseArgs({
  options: { calls: { type: 'string', default: '10000000' }, seed: { type: 'string', default: '1' } },
});
const calls = Number(values.calls);
const random = seeded(Number(values.seed), 0);

const folder = mkdtempSync(join(tmpdir(), 'firebreak-soak-'));
const rulesPath = join(folder, 'rules.yaml');
writeFileSync(rulesPath, 'defaults: { window: 5s }\n');

let unhandled = 0;
process.on('unhandledRejection', () => unhandled++).on('warning', () => unhandled++);

const dependency = new Dependency(random);
const app = await boot(
  { imports: [CircuitBreakerPrometheusModule], providers: [Service, { provide: Dependency, useValue: dependency }] },
  { ...rules, rules: rulesFile(rulesPath) },
);
const [registry, service] = [app.get(CircuitBreakerRegistry), app.get(Service)];
const trials = [badInput, mixedKinds, patience, payments, tenantLimits].map((make) =>
  make(registry, dependency, random),
);
const traffic = new Traffic(
  service,
  dependency,
  registry,
  random,
  trials.map(({ call }) => call),
);
const told = countEvents(registry);
const spinners = new Spinners(registry.get('spun'));

const stopChaos = startChaos(registry, dependency, rulesPath, random);
const heaps: number[] = [];
for (let stage = 1; stage <= STAGES; stage++) {
  const caller = async (): Promise<void> => {
    while (traffic.started < (calls * stage) / STAGES) {
      await traffic.call();
      if (random() < 0.3) await nextTurn();
    }
  };
  // A call that never settled would hang here, and Node would exit with an error.
  await Promise.all(times(CALLERS, caller));
  heaps.push(heapMb());
  console.log(`${traffic.settled} calls, heap ${heaps.at(-1)!.toFixed(1)} MB`);
}
stopChaos();
await spinners.stop();
do await sleep(300);
while (dependency.running > 0 || sumOf(registry, ({ inFlight }) => inFlight) > 0);

check(traffic.settled === calls, `${traffic.settled} of ${calls} calls settled`);
check(traffic.wrong === 0, `${traffic.wrong} calls ended twice, fell back twice or got another tenant's answer`);
check(
  dependency.wrongContexts === 0,
  `${dependency.wrongContexts} attempts or fallbacks ran in another call's context`,
);
const { stopped, unnoticed } = dependency.stalls;
check(
  stopped > 0 && unnoticed === 0,
  `${stopped} stalls were stopped by idleTimeout or an outer deadline, and ${unnoticed} were not`,
);
spinners.audit();
for (const trial of trials) trial.audit();
const innerCalls = trials.reduce((sum, trial) => sum + (trial.innerCalls?.() ?? 0), service.nestedCalls);
checkTotals(registry, told, calls + innerCalls + spinners.calls);
check(sumOf(registry, ({ queued, probes }) => queued + probes) === 0, 'no call is queued and no probe is out');
for (const name of ['limited', 'streams'])
  check((await freeSlots(registry, name, SLOTS)) === SLOTS, `"${name}" has all its slots`);
check(getEventListeners(traffic.longLived, 'abort').length === 0, 'no listener is left on a long-lived signal');
await nextTurn();
check(!process.getActiveResourcesInfo().includes('Timeout'), 'no timer keeps the process alive');
const growthMb = Math.min(...heaps.slice(-3)) - Math.min(...heaps.slice(2, 5));
check(growthMb < MOST_GROWTH_MB, `the heap grew by ${growthMb.toFixed(1)} MB after warming up`);

// Close with calls that hang, wait in a queue and back off, each for an hour.
const lingering = registry.register('lingering', {
  timeout: '1h',
  retry: { delay: '1h' },
  bulkhead: { maxConcurrent: 2, maxQueued: 10, queueTimeout: '1h' },
});
let unsettled = 0;
for (const work of [() => Promise.reject(new Error('down')), ...times(5, () => () => new Promise(ignore))]) {
  unsettled++;
  void lingering.execute(work).catch(() => unsettled--);
}
await nextTurn();
await app.close();
rmSync(folder, { recursive: true });
setTimeout(() => {
  check(false, 'the process exits by itself after app.close()');
  process.exit();
}, 5000).unref();
process.on('exit', () => {
  check(unsettled === 0, `${unsettled} calls that were in flight at app.close() never settled`);
  check(unhandled === 0, `${unhandled} unhandled rejections or warnings`);
});
