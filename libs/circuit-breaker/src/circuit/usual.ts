/** How a dependency behaved before the present trouble. */
export interface Usual {
  readonly failureRate: number;
  /** Mean latency of its answers, if there were any. */
  readonly latencyMs: number | undefined;
}

export const UNKNOWN: Usual = { failureRate: 0, latencyMs: undefined };
