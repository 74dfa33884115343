import { install } from '@sinonjs/fake-timers';
import { seeded } from '../../bench/outages/random.js';

const LONGEST_PROGRAM_MS = 24 * 3_600_000;

export const now = () => performance.now();
export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, Math.round(ms)));

/** Runs a program to its end under a fake clock that starts at 0, with a seeded `Math.random`. */
export async function inVirtualTime<T>(program: () => Promise<T>, seed = 1): Promise<T> {
  const clock = install({
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'],
  });
  const { random } = Math;
  Math.random = seeded(seed, 1);
  try {
    let hasEnded = false;
    const result = program();
    const end = () => (hasEnded = true);
    result.then(end, end);
    for (;;) {
      // A tick callback runs once no promise job is left.
      await new Promise((resolve) => process.nextTick(resolve));
      if (hasEnded) return await result;
      if (clock.countTimers() === 0 || clock.now > LONGEST_PROGRAM_MS) throw new Error('The program never ends.');
      clock.next();
    }
  } finally {
    Math.random = random;
    clock.uninstall();
  }
}
