import type { Cluster, Redis } from 'ioredis';
import { z } from 'zod';
import type { SharedState } from '../registry/shared-state.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { requirePeerVersion } from '../errors/peer-version.js';
import type { Share } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { count, share } from '../config/values.js';
import { RedisFleet } from './fleet.js';

/** What `redisState()` takes. */
export interface RedisStateOptions {
  /**
   * Names the fleet, and starts its keys. Instances with the same prefix open each other's circuits, so give each app
   * and environment its own. Required.
   */
  prefix: string;
  /**
   * How many instances must agree before the whole fleet opens: a number of them, or a share such as `'75%'` of those
   * that have been calling the dependency. A share never means fewer than two. Default: more than half.
   */
  quorum?: number | Share;
}

const EXPECTED_QUORUM = "expected a number of instances such as 3, or a share such as '75%'";

const MISSING_PREFIX =
  "redisState(): prefix is required, so that two apps on one Redis do not open each other's circuits. Name this app, " +
  "as in redisState(client, { prefix: 'shop' }). If it ran without a prefix before, pass 'firebreak' to keep what is stored.";

const schema = group({
  prefix: z
    .string('expected text')
    .regex(/\S/, "expected a name such as 'shop'")
    .max(200, 'expected at most 200 characters')
    .refine((prefix) => !prefix.includes('{}'), "Redis Cluster cannot keep keys with '{}' together"),
  quorum: z
    .unknown()
    .transform((value) => {
      const instances = count(1, 10_000).safeParse(value).data;
      return { instances, share: instances === undefined ? share().safeParse(value).data : undefined };
    })
    .refine((quorum) => (quorum.instances ?? quorum.share) !== undefined, EXPECTED_QUORUM),
});

/**
 * Shares verdicts and overrides between an app's instances: pass it as the module's `sharedState`. No call waits for
 * Redis. The library opens two connections of its own with the client's options, and leaves the client as it is.
 */
export function redisState(client: Redis | Cluster, options: RedisStateOptions): SharedState {
  // The message leaves out the value, because it may be a URL with a password.
  if (typeof client?.duplicate !== 'function' || typeof client.defineCommand !== 'function') {
    throw new CircuitBreakerSetupError('redisState(): expected an ioredis client, such as new Redis(url).');
  }
  // A client does not tell its version, but 5 dropped this cache of scripts from both `Redis` and `Cluster`.
  requirePeerVersion('redis', 'ioredis', !('_addedScriptHashes' in client));
  const { prefix, quorum = {} } = parseOrThrow(schema, options ?? {}, 'redisState()');
  if (prefix === undefined) throw new CircuitBreakerSetupError(MISSING_PREFIX);
  return { join: (runtime, boot) => new RedisFleet(runtime, boot, client, prefix, quorum) };
}
