import 'reflect-metadata';
import { describe, expect, it } from '@jest/globals';
import { CircuitBreaker, CircuitBreakerRegistry, CircuitOpenError, Fallback } from 'nestjs-firebreak';
import { deferred, outcomeOf } from '../../../../test/support/calls.js';

async function* tokens(...values: string[]) {
  yield* values;
}

async function read(source): Promise<string[]> {
  const values: string[] = [];
  for await (const value of source) values.push(value);
  return values;
}

/** For ES2017, SWC makes `async *answer()` a plain method that returns a generator, and declares it as a Promise. */
function compiled(options = {}, ...decorators) {
  class Chat {
    answer() {
      return tokens('a', 'b');
    }
  }
  const all = [CircuitBreaker('test'), ...decorators, Reflect.metadata('design:returntype', Promise)];
  const method = Object.getOwnPropertyDescriptor(Chat.prototype, 'answer');
  Object.defineProperty(Chat.prototype, 'answer', Reflect.decorate(all, Chat.prototype, 'answer', method));
  const registry = new CircuitBreakerRegistry({ breakers: { test: options }, logger: false });
  return { chat: registry.attach(new Chat()), breaker: registry.get('test') };
}

describe('a generator that SWC has compiled for ES2017', () => {
  it('throws the refusal of its very first call from the loop, and streams later on', async () => {
    const { chat, breaker } = compiled();
    breaker.forceOpen();
    expect(await outcomeOf(read(chat.answer()))).toBeInstanceOf(CircuitOpenError);
    expect(await outcomeOf(chat.answer().next())).toBeInstanceOf(CircuitOpenError);
    breaker.reset();
    expect(await read(chat.answer())).toEqual(['a', 'b']);
  });

  it.each([
    [() => tokens('later', 'please'), ['later', 'please']],
    [() => 'later', ['later']],
  ])('streams the fallback when its very first call is refused', async (fallback, values) => {
    const { chat, breaker } = compiled({}, Fallback(fallback));
    breaker.forceOpen();
    expect(await read(chat.answer())).toEqual(values);
  });

  it('streams when its very first call is queued', async () => {
    const { chat, breaker } = compiled({ bulkhead: { maxConcurrent: 1, maxQueued: 1 } });
    const holder = deferred();
    void breaker.execute(() => holder.promise);
    const values = read(chat.answer());
    holder.resolve(undefined);
    expect(await values).toEqual(['a', 'b']);
    expect(breaker.snapshot()).toMatchObject({ inFlight: 0, totals: { successes: 2 } });
  });
});
