import { afterEach } from '@jest/globals';

afterEach(() => void delete performance.now);

/**
 * Moves the breakers' clock on until the test ends, while sockets and timers stay real. Call it when no call is in
 * flight, or that call will seem to have taken so long.
 */
export function skipTime(ms: number): void {
  // A spy would record every reading.
  const before = performance.now.bind(performance);
  performance.now = () => before() + ms;
}
