// Run as a process of its own: nothing but the breakers can keep it alive. It prints what its calls came to.
import { CircuitBreakerRegistry, type BreakerOptions } from 'nestjs-firebreak';
import { CircuitBreakerTester } from 'nestjs-firebreak/testing';
import { firstValueFrom, NEVER } from 'rxjs';

const never = (): Promise<never> => new Promise(() => {});
const fail = (): Promise<never> => Promise.reject(new Error('down'));
const settled = (call: Promise<unknown>): Promise<unknown> => call.catch((error) => error.code ?? error.message);
const heldTimers = (): number => process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length;
const registryWith = (test: BreakerOptions): CircuitBreakerRegistry =>
  new CircuitBreakerRegistry({ breakers: { test }, logger: false });

const scenarios: Record<string, () => Promise<unknown[]>> = {
  async waiting() {
    const registry = registryWith({ timeout: 30, retry: { attempts: 2, delay: 30 } });
    registry.events$.subscribe(() => JSON.parse('{'));
    const breaker = registry.get('test');
    let failLate!: (error: Error) => void;
    const outcomes = [
      await settled(breaker.execute(never)),
      await settled(firstValueFrom(breaker.observe(() => NEVER))),
      await settled(breaker.execute(({ attempt }) => (attempt === 1 ? fail() : 'retried'))),
      await settled(
        breaker.execute(() => new Promise((_, reject) => (failLate = reject)), { timeout: false, deadline: 30 }),
      ),
    ];
    failLate(new Error('late'));
    return outcomes;
  },

  async idle() {
    const long = { timeout: '1h', deadline: '2h', openFor: '1h', retry: { delay: '1m' } };
    const breaker = registryWith({ ...long, trip: { failureCount: 2 }, bulkhead: { maxConcurrent: 5 } }).get('test');
    const caller = new AbortController();
    const cancelled = settled(breaker.execute(never, { signal: caller.signal }));
    caller.abort(new Error('left'));
    breaker
      .observe(() => NEVER)
      .subscribe()
      .unsubscribe();
    const calls = [() => 'ok', fail, fail].map((work) => settled(breaker.execute(work)));
    return [await cancelled, ...(await Promise.all(calls)), breaker.state];
  },

  async unstoppable() {
    const breaker = registryWith({}).get('test');
    const before = heldTimers();
    void breaker.wrap(never)();
    return [heldTimers() - before, breaker.snapshot().inFlight];
  },

  async slowed() {
    const registry = registryWith({});
    new CircuitBreakerTester(registry).injectLatency('test', { delay: 1 });
    const before = heldTimers();
    let call!: Promise<unknown>;
    await new Promise<void>((started) => (call = settled(registry.get('test').wrap(() => (started(), never()))())));
    await new Promise(setImmediate);
    const held = heldTimers() - before;
    await registry.close();
    return [held, await call];
  },

  async closed() {
    const registry = registryWith({
      timeout: '1h',
      retry: { delay: '1h' },
      bulkhead: { maxConcurrent: 2, maxQueued: 1, queueTimeout: '2h' },
    });
    const breaker = registry.get('test');
    const backingOff = settled(breaker.execute(fail));
    await new Promise(setImmediate);
    const slow = (): Promise<string> => new Promise((resolve) => setTimeout(resolve, 30, 'finished'));
    const calls = [never, slow, never].map((work) => settled(breaker.execute<unknown>(work)));
    const others = Array.from({ length: 12 }, () => registryWith({ timeout: '1h' }));
    const theirCalls = others.map((other) => settled(other.get('test').execute(never)));
    await Promise.all([registry, ...others].map((each) => each.close()));
    const outcomes = await Promise.all([backingOff, ...calls, ...theirCalls]);
    return [...outcomes.slice(0, 5), await settled(others[0]!.get('test').execute(never))];
  },
};

void scenarios[process.argv[2]!]!().then((outcomes) => console.log(outcomes.join(' ')));
