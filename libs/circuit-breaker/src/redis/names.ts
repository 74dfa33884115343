// How circuits are named in Redis. docs/redis.md describes the format; a change to it needs a new version.
import { createHash } from 'node:crypto';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { BreakerCore } from '../breaker/breaker-core.js';

/** The start of every key's name. The braces keep a fleet in one slot of a cluster, so that one script can reach all of it. */
export function namespaceOf(prefix: string): string {
  return `${prefix.endsWith(':') ? prefix : `${prefix}:`}v1:{fleet}:`;
}

/** `name`, `name:key:<key>` or `name:target:<hash>`. A target is hashed, because a URL may hold a password. */
export function idOf({ origin: { breaker, key, target } }: CircuitEntry): string {
  if (target === undefined) return key === undefined ? escape(breaker) : `${escape(breaker)}:key:${escape(key)}`;
  return `${escape(breaker)}:target:${createHash('sha256').update(target).digest('hex').slice(0, 16)}`;
}

/** The id of the breaker's own circuit. */
export function rootIdOf(id: string): string {
  return id.split(':', 1)[0]!;
}

export function isKeyId(id: string): boolean {
  return id.includes(':key:');
}

/** The name of the breaker that a circuit belongs to. */
export function breakerNameOf(id: string): string {
  return unescape(rootIdOf(id));
}

/** Finds the breaker's circuit with this id. With `mayCreate`, a key that the breaker lacks is created. */
export function findCircuit(core: BreakerCore, id: string, mayCreate: boolean, now: number): CircuitEntry | undefined {
  const [, kind, part] = id.split(':');
  if (kind === undefined) return core.root;
  if (core.pool !== undefined) return core.pool.targets.find((target) => idOf(target) === id);
  if (kind !== 'key' || !part) return undefined;
  const key = unescape(part);
  return core.peek(key) ?? (mayCreate ? core.circuit(key, now) : undefined);
}

// This escapes each UTF-16 unit, because `encodeURIComponent` throws on half a surrogate pair, which a user's key may hold.
function escape(text: string): string {
  return text.replace(/[^\w.-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function unescape(text: string): string {
  return text.replace(/%([0-9a-f]{4})/g, (_match, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}
