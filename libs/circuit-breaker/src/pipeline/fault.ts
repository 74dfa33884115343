import type { Attempt } from './attempt.js';

/** What a test makes an attempt suffer: first the delay, then the failure if there is one, or else the real work. */
export interface Fault {
  readonly delayMs: number;
  readonly failure: { readonly error: unknown } | undefined;
}

/** Takes the place of running an attempt that has just launched. */
export function inflict({ delayMs, failure }: Fault, attempt: Attempt, now: number): void {
  const suffer = (): void => {
    if (attempt.phase === 'running') return failure === undefined ? attempt.run() : attempt.reject(failure.error);
  };
  if (delayMs === 0) return suffer();
  const delay = attempt.call.sleep(delayMs, now, suffer);
  attempt.teardown = () => {
    delay.cancel();
    attempt.release();
  };
}
