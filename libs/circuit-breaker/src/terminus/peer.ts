// A named import that an old version lacks would fail before the check could explain it.
import * as terminus from '@nestjs/terminus';
import { requirePeerVersion } from '../errors/peer-version.js';

// Terminus 10 has no such service, and answers 200 to an indicator that returns `down`.
requirePeerVersion('terminus', '@nestjs/terminus', 'HealthIndicatorService' in terminus);

export const { HealthIndicatorService } = terminus;
export type HealthIndicatorService = terminus.HealthIndicatorService;
