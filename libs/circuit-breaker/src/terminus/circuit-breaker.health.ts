import { Inject, Injectable } from '@nestjs/common';
import type { HealthIndicatorResult } from '@nestjs/terminus';
import { z } from 'zod';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { keysNotClosed, kindsNotClosed } from '../breaker/take-snapshot.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { REGISTRY } from '../nest/tokens.js';
import type { Duration } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { duration, list } from '../config/values.js';
import { HealthIndicatorService } from './peer.js';

/** Which breakers a health check looks at, and how patiently. */
export interface HealthOptions {
  /** Names of the breakers to look at. Default: all. */
  only?: readonly string[] | string;
  /** How long after its trip a `critical` breaker may refuse every call before health is `down`. Default: 0. */
  downAfter?: Duration;
}

/** No error text, URL or key: `/health` is often public. */
interface Entry {
  state: CircuitState;
  critical?: true;
  /** How many of its keys, targets and kinds of call are not closed. */
  notClosed?: number;
}

const schema = group({
  only: list(z.string('expected a name').trim(), 100_000, 'expected a list of breaker names'),
  downAfter: duration({ allowZero: true }),
});

/** Reports the breakers in Terminus's health check. Use it for readiness, never for liveness. */
@Injectable()
export class CircuitBreakerHealthIndicator {
  constructor(
    @Inject(REGISTRY) private readonly registry: CircuitBreakerRegistry,
    @Inject(HealthIndicatorService) private readonly indicators: HealthIndicatorService,
  ) {}

  /** `up` while all is closed, `down` while a `critical` breaker refuses every call, and otherwise `degraded`. */
  isHealthy<const Key extends string>(key: Key, options: HealthOptions = {}): HealthIndicatorResult<Key> {
    const { only, downAfter = 0 } = parseOrThrow(schema, options, 'isHealthy()');
    const { catalog, runtime } = this.registry;
    const cores = only?.map((name) => catalog.core(name)) ?? [...runtime.cores.values()];
    const now = performance.now();
    const entries = cores.map((core): [string, Entry] => [core.name, entryOf(core, now)]);
    const details = { breakers: Object.fromEntries(entries) };
    const check = this.indicators.check(key);

    if (cores.some((core) => isDown(core, downAfter, now))) return check.down(details);
    const isWell = entries.every(([, { state, notClosed }]) => state === 'closed' && notClosed === undefined);
    // Terminus 11 has no `degraded`, and drops an entry that claims it.
    return isWell || !('degraded' in check) ? check.up(details) : check.degraded(details);
  }
}

function entryOf(core: BreakerCore, now: number): Entry {
  const { root, pool, settings } = core;
  const entry: Entry = { state: core.representative(root, now).stateAt(now) };
  if (settings.critical) entry.critical = true;
  const notClosed = pool?.targets.filter((target) => target.stateAt(now) !== 'closed') ?? keysNotClosed(core, now);
  const count = notClosed.length + kindsNotClosed(core, now).length;
  if (count > 0) entry.notClosed = count;
  return entry;
}

function isDown(core: BreakerCore, downAfterMs: number, now: number): boolean {
  if (!core.settings.critical || !core.refusesAll(core.root, now)) return false;
  // The breaker's own circuit may have tripped on calls without a key, while those with one still pass.
  if (!core.children().every((child) => child.refusesAll(now))) return false;
  return (core.pool?.targets ?? [core.root]).every(({ outage }) => now - outage!.trippedAt >= downAfterMs);
}
