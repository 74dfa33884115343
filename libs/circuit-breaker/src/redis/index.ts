export type { SharedState } from '../registry/shared-state.js';
export type { FleetView } from '../metrics/snapshot.js';
export { redisState, type RedisStateOptions } from './redis-state.js';
