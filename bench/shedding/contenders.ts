import type { FastifyUnderPressureOptions } from '@fastify/under-pressure';

export const NO_SHEDDING = 'no shedding';
export const FIREBREAK = 'firebreak';

/** The settings of `@fastify/under-pressure` from which the best is chosen. Its default is to sample each second. */
export const PEER_GRID: Record<string, FastifyUnderPressureOptions> = {
  'under-pressure: delay 50 ms, each 1 s': { maxEventLoopDelay: 50 },
  'under-pressure: delay 50 ms, each 100 ms': { maxEventLoopDelay: 50, sampleInterval: 100 },
  'under-pressure: delay 10 ms, each 100 ms': { maxEventLoopDelay: 10, sampleInterval: 100 },
  'under-pressure: use 98%, each 100 ms': {
    maxEventLoopUtilization: 0.98,
    eventLoopUtilizationMode: 'interval',
    sampleInterval: 100,
  },
};
