import { install } from '@sinonjs/fake-timers';
import { randomExponential } from 'd3-random';
import { Dependency } from './dependency.js';
import { seeded } from './random.js';
import { ideal, type Scenario } from './scenario.js';

/** One client instance's breaker. */
export interface Guard {
  call(send: () => Promise<void>): Promise<unknown>;
  opens(): number;
}

export interface Contender {
  name: string;
  create(timeoutMs: number): Guard;
  /** Its calls time out in the simulated client, as they would with a timeout on the HTTP client. */
  needsTimeout?: boolean;
}

export interface Score {
  /** Percent of the calls offered: possible answers missed, plus failed calls sent, less what nobody could avoid. */
  misjudged: number;
  /** Percent of the possible answers. */
  delivered: number;
  /** For each instance. */
  opens: number;
  /** Answers, by the second in which they were asked for. */
  answersBySecond: number[];
}

const FAILURE = Object.assign(new Error('The dependency failed'), { status: 503 });
const ignore = (): void => {};

/** Runs one scenario in virtual time. A seed gives every contender the same arrivals. */
export async function simulate(scenario: Scenario, contender: Contender, seed: number): Promise<Score> {
  const clock = install({
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });
  const { random } = Math;
  Math.random = seeded(seed, 1);
  try {
    const guards = Array.from({ length: scenario.instances }, () => contender.create(scenario.timeoutMs));
    const dependency = new Dependency(scenario, seeded(seed, 2));
    const arrivals = seeded(seed, 3);
    const gapMs = randomExponential.source(arrivals)(scenario.rate / scenario.burst / 1000);
    const timeoutMs = contender.needsTimeout ? scenario.timeoutMs : Infinity;
    const answersBySecond = new Array<number>(Math.ceil(scenario.seconds)).fill(0);
    const total = { offered: 0, sent: 0, answers: 0, possible: 0, unavoidable: 0 };

    const send = (): Promise<void> =>
      new Promise((resolve, reject) => {
        total.sent++;
        const { ok, afterMs } = dependency.call(clock.now);
        if (ok && afterMs < timeoutMs) setTimeout(resolve, Math.round(afterMs));
        else if (Math.min(afterMs, timeoutMs) < Infinity)
          setTimeout(reject, Math.round(Math.min(afterMs, timeoutMs)), FAILURE);
      });

    const arrive = (atMs: number): void => {
      const guard = guards[Math.floor(arrivals() * guards.length)]!;
      const { possible, unavoidable } = ideal(scenario, scenario.at(clock.now / 1000));
      for (let call = 0; call < scenario.burst; call++) {
        total.offered++;
        total.possible += possible;
        total.unavoidable += unavoidable;
        guard.call(send).then(() => {
          total.answers++;
          answersBySecond[Math.floor(atMs / 1000)]!++;
        }, ignore);
      }
      scheduleArrival(atMs + gapMs());
    };
    const scheduleArrival = (atMs: number): void => {
      if (atMs < scenario.seconds * 1000) setTimeout(arrive, Math.floor(atMs) - clock.now, atMs);
    };

    let running = true;
    setTimeout(() => (running = false), scenario.seconds * 1000 + 2 * scenario.timeoutMs);
    scheduleArrival(gapMs());
    while (running) {
      clock.next();
      // A tick callback runs once no promise job is left, and far sooner than the macrotask that `nextAsync` waits for.
      await new Promise((resolve) => process.nextTick(resolve));
    }

    const { offered, sent, answers, possible, unavoidable } = total;
    return {
      misjudged: (100 * (possible - answers + (sent - answers) - unavoidable)) / offered,
      delivered: (100 * answers) / possible,
      opens: guards.reduce((sum, guard) => sum + guard.opens(), 0) / guards.length,
      answersBySecond,
    };
  } finally {
    Math.random = random;
    clock.uninstall();
  }
}
