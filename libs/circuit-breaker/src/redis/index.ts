export type { SharedState } from '../breaker/shared-state.js';
export type { FleetView } from '../breaker/snapshot.js';
export { redisState, type RedisStateOptions } from './redis-state.js';
