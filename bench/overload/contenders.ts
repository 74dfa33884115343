import { PEERS } from '../outages/peers.js';
import type { Contender } from '../outages/simulate.js';

export const NO_OPTIONS = 'nestjs-firebreak, no options';
export const WITH_TIMEOUT = 'nestjs-firebreak, timeout set';

/** The peers' timeout, chosen to suit the dependency. */
export const TIMEOUT_MS = 800;

/** The settings of each library that do best in the simulated overload. */
const TUNED = ['opossum, 50% of 2 s, 1 s', 'cockatiel, 5 in a row, 1 s'];

export const REAL_PEERS: readonly Contender[] = [...PEERS.filter(({ name }) => TUNED.includes(name))];
