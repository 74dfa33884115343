// Times one case, and prints its nanoseconds per operation. Arguments: group, case, operations in flight.
import type { Case } from './case.js';

const WARM_UP_MS = 300;
const ROUND_MS = 60;
const ROUNDS = 7;

const groups: Record<string, () => Promise<Record<string, Case>>> = {
  bare: async () => (await import('./bare.cases.js')).bareCases,
  peer: async () => (await import('./peer.cases.js')).peerCases,
  decorator: async () => (await import('./decorator.cases.js')).decoratorCases,
  registry: async () => (await import('./registry.cases.js')).registryCases,
};

const [group = '', name = '', inFlightText] = process.argv.slice(2);
const inFlight = Number(inFlightText ?? 1);
const operation = await (await groups[group]!())[name]!();
let index = 0;

async function caller(operations: number): Promise<void> {
  for (let left = operations; left > 0; left--) await operation(index++);
}

/** Milliseconds for `each` operations by each caller, and the timers and clean-ups that they leave for the event loop. */
async function round(each: number): Promise<number> {
  const started = performance.now();
  await Promise.all(Array.from({ length: inFlight }, () => caller(each)));
  await new Promise(setImmediate);
  return performance.now() - started;
}

let each = 1;
for (const until = performance.now() + WARM_UP_MS; performance.now() < until;) {
  each = Math.ceil(each * Math.min(4, ROUND_MS / (await round(each))));
}
let bestMs = Infinity;
for (let left = ROUNDS; left > 0; left--) bestMs = Math.min(bestMs, await round(each));
console.log((bestMs * 1e6) / (each * inFlight));
process.exit(0);
