// What per-key circuits hold in memory, and what a pool's size costs a call. Exits with 1 if a target is missed.
import { createHook } from 'node:async_hooks';
import { cpus } from 'node:os';
import { CircuitBreakerRegistry, type Breaker, type BreakerOptions } from 'nestjs-firebreak';

const MAX_KEYS = 10_000;
const DISTINCT_KEYS = 1_000_000;
const ROUNDS = 21;
const CALLS_PER_ROUND = 50_000;

const work = (): Promise<void> => Promise.resolve();
const endOfTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

function breakerWith(options: BreakerOptions): Breaker {
  return new CircuitBreakerRegistry({ breakers: { bench: options }, logger: false }).get('bench');
}

function report(what: string, measured: string, target: string, isMet: boolean): void {
  console.log(`${what.padEnd(44)}${measured.padEnd(36)}${isMet ? 'met' : 'MISSED'}: ${target}`);
  if (!isMet) process.exitCode = 1;
}

async function bytesInUse(): Promise<number> {
  await endOfTurn();
  gc!();
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function callKeys(breaker: Breaker, from: number, to: number): Promise<void> {
  for (let key = from; key < to; key++) await breaker.execute(work, { key: `tenant-${key}` });
}

/** Timers that `action` starts and leaves behind, also those that would not keep the process alive. */
async function timersLeftBy(action: () => Promise<void>): Promise<number> {
  const timers = new Set<number>();
  const hook = createHook({
    init: (id, type) => void (type === 'Timeout' && timers.add(id)),
    destroy: (id) => void timers.delete(id),
  }).enable();
  await action();
  // Node tells of a cleared timer a turn later.
  for (let turn = 0; turn < 3; turn++) await endOfTurn();
  hook.disable();
  return timers.size;
}

async function measureIdleKey(): Promise<void> {
  // Ten full breakers, so that compiled code and other fixed costs vanish in the mean.
  const breakers = Array.from({ length: 10 }, () => breakerWith({ maxKeys: MAX_KEYS }));
  const before = await bytesInUse();
  for (const breaker of breakers) await callKeys(breaker, 0, MAX_KEYS);
  const grown = (await bytesInUse()) - before;
  const bytes = grown / breakers.reduce((sum, breaker) => sum + breaker.snapshot().keys!.count, 0);
  report('An idle key that has had one call', `${bytes.toFixed(0)} bytes`, 'under 750', bytes < 750);
}

async function measureMillionKeys(): Promise<void> {
  const breaker = breakerWith({ maxKeys: MAX_KEYS, openFor: '1h' });
  const broken = breaker.forKey('broken');
  for (let call = 0; call < 30; call++) await broken.execute(() => Promise.reject(new Error('down'))).catch(() => {});

  const before = await bytesInUse();
  const held: number[] = [];
  const timers = await timersLeftBy(async () => {
    for (let done = 0; done < DISTINCT_KEYS; done += DISTINCT_KEYS / 10) {
      await callKeys(breaker, done, done + DISTINCT_KEYS / 10);
      held.push(((await bytesInUse()) - before) / 1e6);
    }
  });
  const [first, most] = [held[0]!, Math.max(...held)];
  const { count } = breaker.snapshot().keys!;
  const figures = `${first.toFixed(1)} MB, ${held.at(-1)!.toFixed(1)} MB`;
  report('Memory after 100,000 and 1,000,000 keys', figures, 'never 10% above the first', most < first * 1.1);
  report('Circuits kept', String(count), `${MAX_KEYS}`, count === MAX_KEYS);
  report('Timers left', String(timers), 'only the one that all timeouts share', timers <= 1);
  report('A key that opened before them', broken.state, 'open', broken.state === 'open');
}

async function measurePools(): Promise<void> {
  const pools = [3, 1000].map((size) => ({
    breaker: breakerWith({ targets: Array.from({ length: size }, (_, index) => `instance-${index}`) }),
    nsPerCall: [] as number[],
  }));
  // The two take turns, so that a slow spell of the machine falls on both.
  for (let round = 0; round < ROUNDS; round++) {
    for (const { breaker, nsPerCall } of pools) {
      const startedAt = performance.now();
      for (let call = 0; call < CALLS_PER_ROUND; call++) await breaker.execute(work);
      nsPerCall.push(((performance.now() - startedAt) * 1e6) / CALLS_PER_ROUND);
    }
  }
  const [few, many] = pools.map(({ nsPerCall }) => nsPerCall.sort((a, b) => a - b)[ROUNDS >> 1]!) as [number, number];
  const figures = `${few.toFixed(0)} ns, ${many.toFixed(0)} ns (${(many / few).toFixed(2)} times)`;
  report('A call through 3 and 1,000 healthy targets', figures, 'under 1.5 times', many < few * 1.5);
}

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}\n`);
// First, because counting timers turns on async hooks, which slow every promise.
await measurePools();
await measureIdleKey();
await measureMillionKeys();
