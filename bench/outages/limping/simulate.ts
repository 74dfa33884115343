// A pool in which one instance limps: its scenarios, and one run of them in virtual time.
import { install } from '@sinonjs/fake-timers';
import { randomExponential, randomLogNormal } from 'd3-random';
import type { Balancer } from './balancers.js';
import { seeded } from '../random.js';

/** What the sick instances do to a call that would take `ms`. `chance` is drawn from [0, 1). */
type Fault = (ms: number, chance: number) => { ms: number; fails?: boolean };

export interface Limp {
  name: string;
  targets: number;
  /** Calls a second. */
  rate: number;
  fault: Fault;
  /** How many targets have the fault. Default: 1. */
  sick?: number;
}

const slower =
  (times: number): Fault =>
  (ms) => ({ ms: times * ms });
const failing =
  (share: number, times = 1): Fault =>
  (ms, chance) =>
    chance < share ? { ms: times * ms, fails: true } : { ms };
const stalling =
  (share: number): Fault =>
  (ms, chance) => ({ ms: chance < share ? 100 * ms : ms });

export const LIMPS: readonly Limp[] = [
  { name: '100 times slower', targets: 3, rate: 100, fault: slower(100) },
  { name: '10 times slower', targets: 3, rate: 100, fault: slower(10) },
  { name: '3 times slower', targets: 3, rate: 100, fault: slower(3) },
  { name: 'a fifth 100 times slower', targets: 3, rate: 100, fault: stalling(0.2) },
  { name: 'fails 40%', targets: 3, rate: 100, fault: failing(0.4) },
  { name: 'fails 40%, at once', targets: 3, rate: 100, fault: failing(0.4, 0.05) },
  { name: 'fails 60%', targets: 3, rate: 100, fault: failing(0.6) },
  { name: 'fails 10%', targets: 3, rate: 100, fault: failing(0.1) },
  { name: '1 of 10, 100 times slower', targets: 10, rate: 100, fault: slower(100) },
  { name: '1 of 10, fails 40%', targets: 10, rate: 100, fault: failing(0.4) },
  { name: '5 calls a second, 100 times slower', targets: 3, rate: 5, fault: slower(100) },
  { name: '5 calls a second, fails 40%', targets: 3, rate: 5, fault: failing(0.4) },
  { name: 'all: 1% 100 times slower', targets: 3, rate: 100, fault: stalling(0.01), sick: 3 },
];

const USUAL_MS = 20;
const [FAULT_FROM_MS, FAULT_UNTIL_MS, END_MS] = [30_000, 330_000, 420_000];
/** The time that a balancer gets to notice a change, before the first target's share is read. */
const SETTLING_MS = 30_000;
const DRAIN_MS = 60_000;
const UNAVAILABLE = Object.assign(new Error('The instance failed'), { status: 503 });

/** The calls made during the fault, and where the later ones went. */
export interface LimpResult {
  failed: number;
  latenciesMs: number[];
  /** For each call, whether the first target got it: once the fault has settled, and once its end has. */
  sickTurns: boolean[];
  healedTurns: boolean[];
}

/** A seed gives every balancer the same arrivals. Instances have no capacity limit, and calls are not retried. */
export async function simulateLimp(limp: Limp, balancer: Balancer, seed: number): Promise<LimpResult> {
  const clock = install({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
  const { random } = Math;
  Math.random = seeded(seed, 1);
  try {
    const call = balancer.create(limp.targets);
    const draw = seeded(seed, 2);
    const usualMs = randomLogNormal.source(draw)(Math.log(USUAL_MS), 0.3);
    const gapMs = randomExponential.source(seeded(seed, 3))(limp.rate / 1000);
    const result: LimpResult = { failed: 0, latenciesMs: [], sickTurns: [], healedTurns: [] };
    const isFaulty = (): boolean => clock.now >= FAULT_FROM_MS && clock.now < FAULT_UNTIL_MS;

    const send = (target: number): Promise<void> => {
      if (isFaulty() && clock.now >= FAULT_FROM_MS + SETTLING_MS) result.sickTurns.push(target === 0);
      if (clock.now >= FAULT_UNTIL_MS + SETTLING_MS) result.healedTurns.push(target === 0);
      const fault = isFaulty() && target < (limp.sick ?? 1) ? limp.fault : slower(1);
      const { ms, fails } = fault(usualMs(), draw());
      return new Promise((resolve, reject) => setTimeout(fails ? () => reject(UNAVAILABLE) : resolve, Math.round(ms)));
    };
    const offer = async (): Promise<void> => {
      const [startedAt, isCounted] = [clock.now, isFaulty()];
      await call(send).catch(() => isCounted && result.failed++);
      if (isCounted) result.latenciesMs.push(clock.now - startedAt);
    };

    for (let atMs = gapMs(); atMs < END_MS; atMs += gapMs()) setTimeout(() => void offer(), Math.floor(atMs));
    setTimeout(() => {}, END_MS + DRAIN_MS);
    while (clock.now < END_MS + DRAIN_MS) {
      clock.next();
      await new Promise((resolve) => process.nextTick(resolve));
    }
    return result;
  } finally {
    Math.random = random;
    clock.uninstall();
  }
}
