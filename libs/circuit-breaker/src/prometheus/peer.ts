// A named import that an old version lacks would fail before the check could explain it.
import * as client from 'prom-client';
import { requirePeerVersion } from '../errors/peer-version.js';

// OpenMetrics came with 15.
requirePeerVersion('prometheus', 'prom-client', 'openMetricsContentType' in client);

export const { register } = client;
