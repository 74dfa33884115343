import { LRUCache } from 'lru-cache';
import type { Duration, Numeric, Unchecked } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { callback, count, duration } from '../config/values.js';
import { copyOf } from './copy.js';
import type { FallbackPolicy, StatefulFallback, StoredAnswer } from './fallback.js';
import { toKey, type Key } from '../config/key.js';

/** What `lastGood` keeps, and for how long. */
export interface LastGoodOptions<This = Unchecked> {
  /**
   * Names the answer, from the method's arguments. It must hold all that the answer depends on, such as the tenant.
   * An empty key bypasses the store.
   */
  key(this: This, ...args: Unchecked[]): Key;
  /** An older answer is not served. */
  maxAge: Duration;
  /** Most answers kept. Default: 1,000. */
  maxEntries?: Numeric;
}

interface Entry {
  /** `undefined` if the latest answer cannot be kept. */
  readonly copy: { readonly value: unknown } | undefined;
  /** Its place among the calls, values and withdrawals of its store. */
  readonly order: number;
  readonly at: number;
}

const required = {
  key: callback<(...args: unknown[]) => unknown>('expected a function that names the answer, such as (id) => id'),
  maxAge: duration(),
};
const schema = group({ ...required, maxEntries: count(1, 10_000_000) }).extend(required);

/** A fallback that answers with a copy of the method's last good value. With none, the caller gets the error. */
export function lastGood<This = Unchecked>(options: LastGoodOptions<This>): StatefulFallback {
  const { key, maxAge, maxEntries = 1000 } = parseOrThrow(schema, options, 'lastGood()');

  function createFallback(): FallbackPolicy {
    const size = { maxSize: maxEntries, sizeCalculation: () => 1 };
    const store = new LRUCache<string, Entry>(size);
    // Withdrawals are kept apart, so that lookups of things that do not exist push out no answer.
    const withdrawals = new LRUCache<string, number>(size);
    let events = 0;
    function answerNamed(name: string): StoredAnswer {
      const askedOrder = ++events;
      let isFirstValue = true;
      return {
        save(value) {
          // A slow answer must not replace what was learned after it was asked for. A stream's later values are news.
          const order = isFirstValue ? askedOrder : ++events;
          isFirstValue = false;
          if (askedOrder < (withdrawals.peek(name) ?? 0) || order < (store.peek(name)?.order ?? 0)) return;
          store.set(name, { copy: copyOf(value), order, at: performance.now() });
        },
        forget() {
          store.delete(name);
          withdrawals.set(name, ++events);
        },
        load() {
          const entry = store.get(name);
          return entry?.copy !== undefined && performance.now() - entry.at <= maxAge
            ? copyOf(entry.copy.value)
            : undefined;
        },
      };
    }
    return {
      storeFor(self, args) {
        const name = toKey(Reflect.apply(key, self, args), 'lastGood()');
        return name === undefined ? undefined : answerNamed(name);
      },
      run(_self, error, _args, stored) {
        const answer = stored?.load();
        if (answer === undefined) throw error;
        return answer.value;
      },
    };
  }
  return { createFallback };
}
