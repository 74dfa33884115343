import { setTimeout as sleep } from 'node:timers/promises';

/** Waits in real time for a condition, and fails by naming it if it never comes true. */
export async function until(condition: () => unknown, everyMs = 5): Promise<void> {
  const giveUpAt = performance.now() + 20_000;
  while (!(await condition())) {
    if (performance.now() > giveUpAt) throw new Error(`Never came true: ${condition}`);
    await sleep(everyMs);
  }
}
