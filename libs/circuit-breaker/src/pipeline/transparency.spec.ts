import { describe, expect, it, jest } from '@jest/globals';
import { CircuitBreaker, CircuitBreakerRegistry, CircuitBreakerSetupError, Fallback, Target } from 'nestjs-firebreak';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { lastValueFrom, Observable, of } from 'rxjs';
import { outcomeOf, play } from '../../../../test/support/calls.js';
import { after, rig, WAYS } from '../../../../test/support/ways.js';

function registryWith(options = {}) {
  return new CircuitBreakerRegistry({ breakers: { test: options }, logger: false });
}

describe("an error keeps its callers' frames", () => {
  async function load() {
    await nextTurn();
    throw new Error('broken');
  }

  class Api {
    @CircuitBreaker('test')
    async load() {
      await load();
    }
  }

  describe.each([
    ['execute', (registry) => () => registry.get('test').execute(load)],
    ['wrap', (registry) => registry.get('test').wrap(load)],
    ['a method', (registry) => Api.prototype.load.bind(registry.attach(new Api()))],
  ])('through %s', (_, protect) => {
    it.each([
      ['on defaults', {}],
      ['under a deadline', { deadline: '1m' }],
      ['when it was retried', { retry: { delay: 1 } }],
      ['when it could have been hedged', { hedge: { after: '9s' } }],
      ['when it was queued', { bulkhead: { maxConcurrent: 1, maxQueued: 1 } }],
    ])('%s', async (_, options) => {
      const registry = registryWith(options);
      const call = protect(registry);
      async function checkout() {
        await call();
      }
      const earlier = registry.get('test').execute(after(1));
      expect(await outcomeOf(checkout())).toMatchObject({
        message: 'broken',
        stack: expect.stringContaining('checkout'),
      });
      await earlier;
    });
  });
});

it('tells every listener of the changes in order when one of them calls reset()', async () => {
  const registry = registryWith({ trip: { failureCount: 1 } });
  const breaker = registry.get('test');
  const heard: string[][] = [[], []];
  const listener = (index: number) => (event) => event.type === 'state-change' && heard[index].push(event.to);
  registry.events$.subscribe(listener(0));
  registry.events$.subscribe((event) => event.type === 'state-change' && event.to === 'open' && breaker.reset());
  registry.events$.subscribe(listener(1));
  await play(breaker, 'FF');
  expect(heard).toEqual(Array(2).fill(['open', 'closed', 'open', 'closed']));
  expect(breaker.state).toBe('closed');
});

describe('a method that takes @Target(), on a breaker with no targets', () => {
  const sent = jest.fn((target?: string) => `${target}/send`);

  class Mail {
    @CircuitBreaker('test', { retry: true })
    @Fallback(() => 'hidden')
    async promise(@Target() target?: string) {
      return sent(target);
    }

    @CircuitBreaker('test', { retry: true })
    @Fallback(() => 'hidden')
    observable(@Target() target?: string): Observable<string> {
      return of(sent(target));
    }

    @CircuitBreaker('test', { retry: true })
    @Fallback(() => 'hidden')
    async *generator(@Target() target?: string) {
      yield sent(target);
    }
  }

  it('fails with a setup error that no fallback hides, and does not run', async () => {
    const mail = registryWith().attach(new Mail());
    for (const call of [() => mail.promise(), () => lastValueFrom(mail.observable()), () => mail.generator().next()]) {
      const error = await outcomeOf(call());
      expect(error).toBeInstanceOf(CircuitBreakerSetupError);
      expect(error).toMatchObject({ message: expect.stringMatching(/has no targets, but Mail\.\w+ takes @Target/) });
    }
    expect(sent).not.toHaveBeenCalled();
  });

  it('takes the target from its caller', async () => {
    expect(await registryWith().attach(new Mail()).promise('a')).toBe('a/send');
  });
});

describe('an error that cannot be read', () => {
  const unreadable = () =>
    new Proxy(new Error(), {
      get(_, name) {
        if (name !== 'then') throw new Error('unreadable');
      },
    });

  it.each(WAYS)('reaches the fallback, and frees its slot, through $name', async (way) => {
    const options = { retry: { delay: 1 }, bulkhead: { maxConcurrent: 1 } };
    const { call, breaker } = rig(way, options, { fallback: () => 'fallback' });
    expect(await call(() => Promise.reject(unreadable()))).toBe('fallback');
    expect(breaker.snapshot().inFlight).toBe(0);
  });
});
