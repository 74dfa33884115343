import { COCKATIEL_README, OPOSSUM_DEFAULTS, PEERS } from '../outages/peers.js';
import type { Contender } from '../outages/simulate.js';

export const FIREBREAK = 'nestjs-firebreak, defaults';

/** Under a second, so that each of autocannon's connections is free again for its next request. */
export const TIMEOUT_MS = 800;

/** The settings of each library that do best in the simulated overload. */
const TUNED = ['opossum, 50% of 2 s, 1 s', 'cockatiel, 5 in a row, 1 s'];

export const REAL_PEERS: readonly Contender[] = [
  OPOSSUM_DEFAULTS,
  COCKATIEL_README,
  ...PEERS.filter(({ name }) => TUNED.includes(name)),
];
