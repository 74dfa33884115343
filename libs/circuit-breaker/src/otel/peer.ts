// A named import that an old version lacks would fail before the check could explain it.
import * as api from '@opentelemetry/api';
import { requirePeerVersion } from '../errors/peer-version.js';

// Synchronous gauges came with 1.9.
requirePeerVersion('otel', '@opentelemetry/api', 'createNoopMeter' in api && 'createGauge' in api.createNoopMeter());

export const { metrics, trace, ValueType } = api;
