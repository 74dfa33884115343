// package.json gives the optional peers no range, because npm would hold it against apps that never import them.
// So each subpath checks its own peer. It looks at what the peer offers, since a bundled app has no manifest to read.
import { CircuitBreakerSetupError } from './errors.js';

const OLDEST = {
  '@nestjs/terminus': '11',
  '@opentelemetry/api': '1.9',
  axios: '1.6',
  ioredis: '5',
  'prom-client': '15',
  yaml: '2.6',
};

/** Throws unless the peer `isNewEnough`, and says which version the subpath needs. */
export function requirePeerVersion(subpath: string, peer: keyof typeof OLDEST, isNewEnough: boolean): void {
  if (isNewEnough) return;
  throw new CircuitBreakerSetupError(
    `nestjs-firebreak/${subpath} needs ${peer} ${OLDEST[peer]} or later, and found an older one. ` +
      `Install ${peer}@^${OLDEST[peer]} in your app.`,
  );
}
