// One instance of an app with a breaker named `api`, whose dependency a test switches on and off.
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { CircuitBreakerRegistry, type Breaker, type BreakerOptions, type BreakerSnapshot } from 'nestjs-firebreak';
import { redisState, type RedisStateOptions } from 'nestjs-firebreak/redis';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

export interface Setup extends Partial<RedisStateOptions> {
  /** Without one, the instance shares nothing. */
  port?: number;
  cluster?: boolean;
  redisOptions?: RedisOptions;
  breaker?: BreakerOptions;
}

export type Health = 'up' | 'down' | 'hanging';

/** Milliseconds on a clock that all processes of this machine share. */
export function machineNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

function unavailable(): Error {
  return Object.assign(new Error('secret error text'), { status: 503 });
}

export class App {
  readonly registry: CircuitBreakerRegistry;
  private readonly lines: string[] = [];
  private readonly changes: { to: string; at: number }[] = [];
  private readonly reached: number[] = [];
  private health: Health = 'up';
  private deadTarget: string | undefined;
  private traffic: NodeJS.Timeout | undefined;

  constructor({ port, cluster, redisOptions, breaker = {}, prefix = 'app', quorum }: Setup, client?: Redis | Cluster) {
    const address = { host: '127.0.0.1', port };
    const lazy = { lazyConnect: true };
    const redis =
      client ??
      (cluster
        ? new Cluster([address], { ...lazy, redisOptions })
        : new Redis({ ...address, ...lazy, ...redisOptions }));
    const write = (line: string): void => void this.lines.push(line);
    this.registry = new CircuitBreakerRegistry({
      breakers: { api: breaker },
      sharedState: (client ?? port) === undefined ? undefined : redisState(redis, { prefix, quorum }),
      logger: { log: write, warn: write, error: write },
    });
    this.registry.runtime.stateChanges$.subscribe(({ to }) => this.changes.push({ to, at: machineNow() }));
  }

  /**
   * Makes one call after another: `S` succeeds, `F` fails with a 503, and `U` throws an error that is not recognised.
   * Returns how many reached the dependency.
   */
  async play(script: string, key?: string): Promise<number> {
    let reached = 0;
    for (const step of script) {
      const work = async (): Promise<void> => {
        reached++;
        if (step === 'F') throw unavailable();
        if (step === 'U') throw new Error('no such customer');
      };
      await this.breaker(key).execute(work, { fallback: () => {} });
    }
    return reached;
  }

  /** Calls the dependency at this pace from now on. 0 stops. */
  drive(everyMs: number, key?: string): void {
    clearInterval(this.traffic);
    const breaker = this.breaker(key);
    const call = (): unknown => breaker.execute(({ target }) => this.answer(target), { fallback: () => {} });
    if (everyMs > 0) this.traffic = setInterval(call, everyMs);
  }

  /** Makes successful calls for this long. Returns the process's CPU time for each, background work included. */
  async nanosecondsPerCall(forMs: number): Promise<number> {
    const breaker = this.breaker(undefined);
    const work = (): Promise<void> => Promise.resolve();
    const endAt = performance.now() + forMs;
    const before = process.cpuUsage();
    let calls = 0;
    while (performance.now() < endAt) {
      for (let left = 2000; left > 0; left--, calls++) await breaker.execute(work);
      await nextTurn();
    }
    const { user, system } = process.cpuUsage(before);
    return ((user + system) * 1000) / calls;
  }

  /** Returns the time of the change. */
  setHealth(health: Health, deadTarget?: string): number {
    this.health = health;
    this.deadTarget = deadTarget;
    return machineNow();
  }

  control(command: 'forceOpen' | 'forceClosed' | 'reset', key?: string): void {
    this.breaker(key)[command]();
  }

  snapshot(key?: string): BreakerSnapshot {
    return this.breaker(key).snapshot();
  }

  /** Log lines, changes of state, and the times at which driven calls reached the dependency. */
  history(): { lines: string[]; changes: { to: string; at: number }[]; reached: number[] } {
    const { lines, changes, reached } = this;
    return { lines, changes, reached };
  }

  close(): Promise<void> {
    this.drive(0);
    return this.registry.close();
  }

  private breaker(key: string | undefined): Breaker {
    return this.registry.get('api').forKey(key);
  }

  private async answer(target: string | undefined): Promise<void> {
    this.reached.push(machineNow());
    const { health } = this;
    await (health === 'hanging' ? new Promise(() => {}) : sleep(2));
    if (health === 'down' || (target !== undefined && target === this.deadTarget)) throw unavailable();
  }
}
