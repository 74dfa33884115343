import { createHash } from 'node:crypto';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';

/** Names a tenant, a host, a shard or an answer. An empty key is no key. */
export type Key = string | number | bigint | null | undefined;

const LONGEST = 256;

/** A key as it is stored. A long one is shortened around its hash, so that each takes bounded memory. */
export function toKey(key: unknown, owner: string): string | undefined {
  if (typeof key === 'string') {
    if (key.length <= LONGEST) return key || undefined;
    // Through a Buffer, because a slice would keep the whole string in memory.
    return `${Buffer.from(key.slice(0, 64))}…${createHash('sha256').update(key, 'utf16le').digest('hex')}`;
  }
  // NaN is what `Number()` makes of every missing id, so those callers must not share it.
  if (key === undefined || key === null || Number.isNaN(key)) return undefined;
  if (typeof key === 'number' || typeof key === 'bigint') return String(key);
  throw new CircuitBreakerSetupError(`${owner}: key is ${show(key)}: expected text or a number.`);
}
