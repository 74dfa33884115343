import { conditionsAt, type Conditions, type Kind, type Scenario } from './scenario.js';

const ERROR_MS = 2;

/** What becomes of a call, and when. A call that hangs is answered after `Infinity`. */
export interface Reply {
  ok: boolean;
  afterMs: number;
}

/** The simulated dependency, shared by all client instances. */
export class Dependency {
  private freeAtMs = 0;
  private tokens = Infinity;
  private refilledAt = 0;

  constructor(
    private readonly scenario: Scenario,
    private readonly random: () => number,
  ) {}

  call(nowMs: number, kind?: Kind): Reply {
    const conditions = conditionsAt(this.scenario, nowMs / 1000, kind);
    if (conditions.hangs) return { ok: false, afterMs: Infinity };
    const waitMs = this.withinQuota(conditions, nowMs / 1000) ? this.queue(conditions, nowMs) : undefined;
    if (waitMs === undefined || this.random() < (conditions.errorRate ?? 0)) return { ok: false, afterMs: ERROR_MS };
    const { slowMethod } = this.scenario;
    const { latencyMs } = slowMethod && this.random() < slowMethod.share ? slowMethod : (kind ?? this.scenario);
    const spread = this.scenario.spread?.() ?? 0.5 + this.random();
    return {
      ok: true,
      afterMs: (conditions.pausedForMs ?? 0) + waitMs + latencyMs * (conditions.slowdown ?? 1) * spread,
    };
  }

  private withinQuota({ quota }: Conditions, second: number): boolean {
    if (quota === undefined) return true;
    const now = quota.refill === 'steadily' ? second : Math.floor(second);
    // One spare token keeps the fraction of a quota that is not a whole number.
    this.tokens = Math.min(quota.perSecond + 1, this.tokens + (now - this.refilledAt) * quota.perSecond);
    this.refilledAt = now;
    if (this.tokens < 1) return false;
    this.tokens--;
    return true;
  }

  /** The wait for the call's turn, or `undefined` if the queue is full. */
  private queue({ capacity = Infinity, queueLimit = Infinity }: Conditions, nowMs: number): number | undefined {
    const waitMs = Math.max(0, this.freeAtMs - nowMs);
    if (capacity < Infinity && (waitMs / 1000) * capacity > queueLimit) return undefined;
    const turnMs = nowMs + waitMs;
    this.freeAtMs = turnMs + 1000 / (this.scenario.at(turnMs / 1000).capacity ?? Infinity);
    return waitMs;
  }
}
