import { install } from '@sinonjs/fake-timers';
import { randomExponential } from 'd3-random';
import { sum, sumBy } from 'es-toolkit';
import { Dependency } from './dependency.js';
import { seeded } from './random.js';
import { capacityOf, conditionsAt, errorRateOf, ideal, type Kind, type Scenario } from './scenario.js';

/** One client instance's breaker. */
export interface Guard {
  call(send: () => Promise<void>, kind?: string): Promise<unknown>;
  opens(): number;
  isClosed?(): boolean;
  close?(): Promise<void>;
}

export interface Contender {
  name: string;
  create(timeoutMs: number): Guard;
  /** For a scenario with kinds of call. Without it, they all go through the one function of `create`. */
  createForKinds?(timeoutMs: number, kinds: readonly string[]): Promise<Guard>;
  /** Its calls time out in the simulated client, as they would with a timeout on the HTTP client. */
  needsTimeout?: boolean;
}

export interface Score {
  /** Percent of the calls offered: possible answers missed, plus failed calls sent, less what nobody could avoid. */
  misjudged: number;
  /** Percent of the calls offered: those never sent that would have succeeded, as far as there was capacity for them. */
  refusedGood: number;
  /** Percent of the calls offered: those sent that failed, timed out or never ended. */
  sentInVain: number;
  /** Percent of the possible answers. */
  delivered: number;
  /** For each instance. */
  opens: number;
  /** The time that callers spent waiting for calls that failed or were refused, for each call offered. */
  failedWaitMs: number;
  /** Calls that got no answer, of those offered since `healedAtSecond` or else of all. */
  lost: number;
  /** From `healedAtSecond` until every instance's circuit was closed for good. */
  secondsToClose: number;
  /** Answers, by the second in which they were asked for. */
  answersBySecond: number[];
}

const UNAVAILABLE = Object.assign(new Error('The dependency failed'), { status: 503 });
const TIMED_OUT = Object.assign(new Error('The client timed out'), { code: 'ETIMEDOUT' });

/** After the last arrival, calls have this long to end. One that has not has waited for nothing until then. */
const DRAIN_MS = 120_000;

/** Runs one scenario in virtual time. A seed gives every contender the same arrivals. */
export async function simulate(scenario: Scenario, contender: Contender, seed: number): Promise<Score> {
  const clock = install({
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });
  const { random } = Math;
  Math.random = seeded(seed, 1);
  try {
    const guards = await createGuards(scenario, contender);
    const drawKind = seeded(seed, 6);
    const dependency = new Dependency(scenario, seeded(seed, 2));
    const timeoutMs = contender.needsTimeout ? scenario.timeoutMs : Infinity;
    const [endMs, healedAtMs] = [scenario.seconds * 1000, (scenario.healedAtSecond ?? 0) * 1000];
    const answersBySecond = new Array<number>(Math.ceil(scenario.seconds)).fill(0);
    const unsentGoodBySecond = [...answersBySecond];
    const total = { offered: 0, sent: 0, answers: 0, possible: 0, unavoidable: 0, lost: 0, failedWaitMs: 0 };
    let [pending, notClosedAtMs] = [0, healedAtMs];

    const send = (kind: Kind | undefined): Promise<void> =>
      new Promise((resolve, reject) => {
        total.sent++;
        const { ok, afterMs } = dependency.call(clock.now, kind);
        if (afterMs < timeoutMs) setTimeout(() => (ok ? resolve() : reject(UNAVAILABLE)), Math.round(afterMs));
        else if (timeoutMs < Infinity) setTimeout(reject, Math.round(timeoutMs), TIMED_OUT);
      });

    // A call is booked as one that is never sent and never ends, and the books are corrected when it is and does.
    const offer = (guard: Guard): Promise<void> => {
      const atMs = clock.now;
      const kind = scenario.kinds && pickKind(scenario.kinds, drawKind());
      const conditions = conditionsAt(scenario, atMs / 1000, kind);
      const { possible, unavoidable } = ideal(scenario, conditions);
      // Rounding can move the last arrival to the very end.
      const second = Math.min(Math.floor(atMs / 1000), answersBySecond.length - 1);
      const chance = 1 - errorRateOf(conditions);
      unsentGoodBySecond[second]! += chance;
      const sendThis = (): Promise<void> => {
        unsentGoodBySecond[second]! -= chance;
        return send(kind);
      };
      const lost = atMs >= healedAtMs ? 1 : 0;
      total.offered++;
      total.possible += possible;
      total.unavoidable += unavoidable;
      total.lost += lost;
      total.failedWaitMs += endMs + DRAIN_MS - atMs;
      pending++;
      const end = (waitedInVainUntilMs: number): void => {
        total.failedWaitMs -= endMs + DRAIN_MS - waitedInVainUntilMs;
        pending--;
      };
      const answered = (): void => {
        total.answers++;
        total.lost -= lost;
        answersBySecond[second]!++;
        end(atMs);
      };
      return guard.call(sendThis, kind?.name).then(answered, () => end(clock.now));
    };

    startTraffic(scenario, guards, offer, seeded(seed, 3));
    if (scenario.healedAtSecond !== undefined) {
      setInterval(() => {
        if (clock.now >= healedAtMs && !guards.every((guard) => guard.isClosed!())) notClosedAtMs = clock.now;
      }, 500);
    }
    setTimeout(() => {}, endMs);
    setTimeout(() => {}, endMs + DRAIN_MS);
    do {
      // A tick callback runs once no promise job is left, and far sooner than the macrotask that `nextAsync` waits for.
      await new Promise((resolve) => process.nextTick(resolve));
      clock.next();
    } while (clock.now < endMs + (pending > 0 ? DRAIN_MS : 0));

    const { offered, sent, answers, possible, unavoidable, lost, failedWaitMs } = total;
    const spare = (second: number): number => capacityOf(scenario.at(second)) - answersBySecond[second]!;
    const refusedGood = sum(unsentGoodBySecond.map((calls, second) => Math.max(0, Math.min(calls, spare(second)))));
    const score = {
      misjudged: (100 * (possible - answers + (sent - answers) - unavoidable)) / offered,
      refusedGood: (100 * refusedGood) / offered,
      sentInVain: (100 * (sent - answers)) / offered,
      delivered: (100 * answers) / possible,
      opens: sumBy(guards, (guard) => guard.opens()) / guards.length,
      failedWaitMs: failedWaitMs / offered,
      lost,
      secondsToClose: (notClosedAtMs - healedAtMs) / 1000,
      answersBySecond,
    };
    for (const guard of guards) await guard.close?.();
    return score;
  } finally {
    Math.random = random;
    clock.uninstall();
  }
}

async function createGuards({ instances, timeoutMs, kinds }: Scenario, contender: Contender): Promise<Guard[]> {
  const names = kinds?.map(({ name }) => name);
  const guards: Guard[] = [];
  while (guards.length < instances) {
    const forKinds = names && contender.createForKinds?.(timeoutMs, names);
    guards.push(forKinds ? await forKinds : contender.create(timeoutMs));
  }
  return guards;
}

function pickKind(kinds: readonly Kind[], draw: number): Kind {
  return kinds.find(({ share }) => (draw -= share) < 0) ?? kinds.at(-1)!;
}

/** Calls arrive as a Poisson stream, or each of `callers` makes its next call as soon as its last has ended. */
function startTraffic(
  { rate, burst, seconds, callers, batches = [] }: Scenario,
  guards: readonly Guard[],
  offer: (guard: Guard) => Promise<void>,
  random: () => number,
): void {
  const pick = (): Guard => guards[Math.floor(random() * guards.length)]!;
  const gapMs = randomExponential.source(random)(rate / burst / 1000);
  const arrive = (calls: number): void => {
    const guard = pick();
    for (let call = 0; call < calls; call++) void offer(guard);
  };
  const arriveAt = (atMs: number): void => {
    if (atMs >= seconds * 1000) return;
    setTimeout(
      () => {
        arrive(burst);
        arriveAt(atMs + gapMs());
      },
      Math.floor(atMs) - performance.now(),
    );
  };
  const loop = async (guard: Guard): Promise<void> => {
    while (performance.now() < seconds * 1000) await offer(guard);
  };
  for (const { atSecond, calls } of batches) setTimeout(arrive, atSecond * 1000, calls);
  if (callers === undefined) arriveAt(gapMs());
  else for (let caller = 0; caller < callers; caller++) void loop(pick());
}
