// Kinds of call that each put one rule to the test, and keep the books that show whether it held.
import { CircuitOpenError, type CircuitBreakerRegistry } from 'nestjs-firebreak';
import { check } from './audit.js';
import type { Dependency, Job } from './dependency.js';
import { TENANT_QUOTA, TENANT_SLOTS } from './service.js';
import type { Way } from './traffic.js';

export interface Trial {
  readonly call: Way;
  /** Protected calls that were made inside its calls. */
  innerCalls?(): number;
  audit(): void;
}

const WAIT_MS = 200;
/** Node's timers may fire this much before the monotonic clock says so. */
const TIMER_SLACK_MS = 2;

/** A healthy dependency, where half of the callers send input that the method cannot handle. */
export function badInput(registry: CircuitBreakerRegistry, _: Dependency, random: () => number): Trial {
  const breaker = registry.get('inputs');
  const save = breaker.wrap(async (job: Job) => {
    const draw = random();
    if (draw < 0.3) throw new TypeError("Cannot read properties of undefined (reading 'name')");
    if (draw < 0.5) throw new Error('The name is missing.');
    return job.tenant;
  });
  return {
    call: (job) => save(job),
    audit() {
      const { failures, opens } = breaker.snapshot().totals;
      check(failures > 0 && opens === 0, `${failures} bugs and unknown errors opened a healthy circuit ${opens} times`);
    },
  };
}

export function patience(registry: CircuitBreakerRegistry, dependency: Dependency): Trial {
  const breaker = registry.get('patient');
  let [waited, refusedEarly] = [0, 0];
  return {
    async call(job, signal) {
      const [startedAt, wasOpen] = [performance.now(), breaker.state.endsWith('open')];
      try {
        const answer = await breaker.execute(() => dependency.call(job), { signal, waitWhileOpen: WAIT_MS });
        if (wasOpen) waited++;
        return answer;
      } catch (error) {
        if (error instanceof CircuitOpenError && performance.now() - startedAt < WAIT_MS - TIMER_SLACK_MS)
          refusedEarly++;
        throw error;
      }
    },
    audit: () =>
      check(
        waited > 0 && refusedEarly === 0,
        `${waited} calls outlasted an open circuit, and ${refusedEarly} were refused before waitWhileOpen was over`,
      ),
  };
}

/** A payment between two steps that may fail, inside a call that is retried, hedged and timed out. */
export function payments(registry: CircuitBreakerRegistry, dependency: Dependency): Trial {
  const [orders, cards] = [registry.get('hedged'), registry.get('plain')];
  let [innerCalls, charged, chargedAgain] = [0, 0, 0];
  return {
    call(job, signal) {
      let charges = 0;
      const charge = (): Promise<string> => {
        if (++charges === 1) charged++;
        else chargedAgain++;
        return dependency.call(job);
      };
      const order = async (): Promise<string> => {
        await dependency.call(job);
        innerCalls++;
        await cards.execute(charge, { idempotent: false });
        return dependency.call(job);
      };
      return orders.execute(order, { signal });
    },
    innerCalls: () => innerCalls,
    audit: () => check(charged > 0 && chargedAgain === 0, `${chargedAgain} of ${charged} payments were repeated`),
  };
}

/** There are more tenants than `maxKeys`, so their limits must also outlast the eviction of others. */
export function tenantLimits(registry: CircuitBreakerRegistry, dependency: Dependency): Trial {
  const running = new Map<string, number>();
  const startedAt = performance.now();
  let [mostRunning, busiestCalls] = [0, 0];
  const work = async (job: Job): Promise<string> => {
    const count = (running.get(job.tenant) ?? 0) + 1;
    running.set(job.tenant, count);
    mostRunning = Math.max(mostRunning, count);
    if (job.tenant === 'tenant-0') busiestCalls++;
    try {
      return await dependency.call(job);
    } finally {
      const left = running.get(job.tenant)! - 1;
      if (left === 0) running.delete(job.tenant);
      else running.set(job.tenant, left);
    }
  };
  const call = registry.get('tenants').wrap(work, { key: (job) => job.tenant });
  return {
    call: (job) => call(job),
    audit() {
      check(
        mostRunning === TENANT_SLOTS,
        `a tenant with ${TENANT_SLOTS} slots ran at most ${mostRunning} calls at once`,
      );
      const quota = TENANT_QUOTA.limit * Math.ceil((performance.now() - startedAt) / TENANT_QUOTA.per);
      check(busiestCalls > 0 && busiestCalls <= quota, `the busiest tenant made ${busiestCalls} calls of its ${quota}`);
    },
  };
}
