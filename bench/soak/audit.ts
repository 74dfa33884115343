import type { BreakerSnapshot, CircuitBreakerRegistry } from 'nestjs-firebreak';

type Totals = Omit<BreakerSnapshot['totals'], 'clientErrors'>;

/** Prints each check, and fails the process if one does not hold. */
export function check(holds: boolean, claim: string): void {
  console.log(`${holds ? 'ok    ' : 'FAILED'} ${claim}`);
  if (!holds) process.exitCode = 1;
}

export function sumOf(registry: CircuitBreakerRegistry, read: (snapshot: BreakerSnapshot) => number): number {
  return registry.list().reduce((sum, breaker) => sum + read(breaker.snapshot()), 0);
}

/** The totals as `events$` tells them, kept apart from the library's own. */
export function countEvents(registry: CircuitBreakerRegistry): Totals {
  const totals = {
    successes: 0,
    failures: 0,
    ignored: 0,
    timeouts: 0,
    rejected: 0,
    retries: 0,
    fallbacks: 0,
    opens: 0,
  };
  const names = {
    success: 'successes',
    failure: 'failures',
    ignored: 'ignored',
    rejected: 'rejected',
    retry: 'retries',
    fallback: 'fallbacks',
  } as const;
  registry.events$.subscribe((event) => {
    if (event.type === 'state-change') totals.opens += event.to === 'open' ? 1 : 0;
    else if (event.type === 'error')
      check(false, `nothing is reported, but ${event.source} was: ${String(event.error)}`);
    else totals[names[event.type]]++;
    if (event.type === 'failure' && event.timedOut) totals.timeouts++;
  });
  return totals;
}

export function checkTotals(registry: CircuitBreakerRegistry, told: Totals, calls: number): void {
  for (const name of Object.keys(told) as (keyof Totals)[]) {
    const counted = sumOf(registry, ({ totals }) => totals[name]);
    check(counted === told[name] && counted > 0, `${name}: ${counted} in snapshots, ${told[name]} in events`);
  }
  const attempts = told.successes + told.failures + told.ignored + told.rejected;
  check(
    attempts === calls + told.retries,
    `${calls} calls and ${told.retries} retries make the ${attempts} attempts counted`,
  );
}

/** How many calls the breaker lets run at once. Fewer than its bulkhead's size means that slots have leaked. */
export async function freeSlots(registry: CircuitBreakerRegistry, name: string, slots: number): Promise<number> {
  const breaker = registry.update(name, {
    bulkhead: { maxConcurrent: slots, maxQueued: 0 },
    rateLimit: false,
    observeOnly: false,
  });
  breaker.reset();
  const calls = Array.from({ length: slots + 1 }, () => breaker.execute(() => Promise.resolve(), { retry: false }));
  return (await Promise.allSettled(calls)).filter(({ status }) => status === 'fulfilled').length;
}

export function heapMb(): number {
  gc!();
  return process.memoryUsage().heapUsed / 2 ** 20;
}
