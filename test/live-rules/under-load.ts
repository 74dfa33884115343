// Reloads a file 500 times under load, and prints what came of it. In a process of its own, to measure the heap.
import { renameSync, writeFileSync } from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';

const path = process.argv[2];

function save(round) {
  const busy = {
    // Each length keeps a resting timer, up to a bound that 500 new lengths would still be filling.
    timeout: 60_000 + (round % 100),
    window: round % 2 ? 10_000 + round : { calls: 100 + round },
    bulkhead: round % 5 > 0 && { maxConcurrent: round % 5, maxQueued: 100, queueTimeout: false },
    rateLimit: round % 3 > 0 && { limit: 100_000 + round, maxWait: '1m' },
    targets: round % 7 ? [`t${round}`, `t${round + 1}`] : undefined,
  };
  writeFileSync(`${path}.tmp`, JSON.stringify({ breakers: { busy, [`passing${round}`]: {} } }));
  renameSync(`${path}.tmp`, path);
}

async function heapBytes() {
  // A weak reference holds its object to the end of the turn.
  await setTimeout(0);
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

save(0);
const errors = [];
let reloads = 0;
const logger = { log: () => reloads++, warn() {}, error: (line) => errors.push(line) };
const registry = new CircuitBreakerRegistry({ rules: rulesFile(path, { settleFor: 1 }), logger });
const breaker = registry.get('busy');

let [started, answered, isLoaded] = [0, 0, true];
const callers = Array.from({ length: 20 }, async () => {
  while (isLoaded) {
    const ticket = ++started;
    if ((await breaker.execute(() => setImmediate(ticket))) === ticket) answered++;
  }
});

const heap = [];
const removed = [];
for (let round = 1; round <= 500; round++) {
  removed.push(new WeakRef(registry.catalog.core(`passing${round - 1}`)));
  save(round);
  while (reloads < round && errors.length === 0) await setTimeout(1);
  if (round % 250 === 0) heap.push(await heapBytes());
}
isLoaded = false;
await Promise.all(callers);
await heapBytes();

const { totals, inFlight, queued } = breaker.snapshot();
const breakers = registry.list().map(({ name }) => name);
const retained = removed.filter((engine) => engine.deref() !== undefined).length;
const result = { reloads, errors, started, answered, totals, inFlight, queued, breakers, retained };
console.log(JSON.stringify({ ...result, grownBytes: heap[1] - heap[0] }));
