import type { CircuitBreakerRegistry } from 'nestjs-firebreak';
import { renameSync, writeFileSync } from 'node:fs';
import type { Dependency } from './dependency.js';
import { breakers, rules, SLOTS } from './service.js';

/** Outages, overrides, gauges and changes of rules, at random. Returns the function that ends them. */
export function startChaos(
  registry: CircuitBreakerRegistry,
  dependency: Dependency,
  rulesPath: string,
  random: () => number,
): () => void {
  const pick = <T>(choices: readonly T[]): T => choices[Math.floor(random() * choices.length)]!;
  const upTo = (most: number): number => 1 + Math.floor(random() * most);
  const anyBreaker = (): ReturnType<typeof registry.get> => registry.get(pick(Object.keys(breakers)));
  const resetAll = (): void => registry.list().forEach((breaker) => breaker.reset());
  let backlog = 0;

  const acts: (() => unknown)[] = [
    () => (dependency.faultRate = pick([0.5, 1])),
    ...Array<() => unknown>(6).fill(() => (dependency.faultRate = 0.02)),
    () => anyBreaker().forceOpen(),
    () => anyBreaker().forceClosed(),
    () =>
      registry
        .get('keyed')
        .forKey(`tenant-${upTo(20)}`)
        .forceOpen(),
    () => anyBreaker().reset(),
    resetAll,
    () => (backlog = pick([0, 0, 0, 100])),
    () =>
      registry.update('pool', { targets: ['a', 'b', 'c', 'd', 'e'].filter((name) => name === 'a' || random() < 0.6) }),
    () => registry.update('limited', { bulkhead: random() < 0.2 ? false : { maxConcurrent: upTo(SLOTS) } }),
    () => registry.update('limited', { rateLimit: random() < 0.2 ? false : { limit: upTo(1000) } }),
    () => registry.update('keyed', { maxKeys: upTo(400) }),
    () => registry.update(anyBreaker().name, { timeout: 50 + upTo(150), probes: upTo(3), observeOnly: random() < 0.1 }),
    () => registry.reconfigure(rules),
    () => {
      writeFileSync(`${rulesPath}.new`, random() < 0.3 ? 'defaults: [' : `defaults: { window: ${upTo(5)}s }\n`);
      renameSync(`${rulesPath}.new`, rulesPath);
    },
  ];

  const stopWatching = registry.get('watched').watch(() => backlog, { openAt: 100, every: 20 });
  const timer = setInterval(() => pick(acts)(), 25);
  return () => {
    clearInterval(timer);
    stopWatching();
    dependency.faultRate = 0;
  };
}
