// Finds the targets of a pool that do much worse than the median target at some kind of call.
import type { CountedKind } from '../circuit/evidence/sample.js';
import type { Permit } from '../circuit/permit.js';
import { KINDS, PROBES } from '../circuit/tuning.js';
import type { HeldBack } from '../metrics/snapshot.js';
import { RunningMean } from './running-mean.js';

type Reason = HeldBack['reason'];

/**
 * Much worse is `times` the median target's value, and `margin` more. Half of that ends it. Latencies are averaged as
 * logarithms, so that a rare slow call weighs little.
 */
const MEASURES: Record<Reason, { times: number; margin: number; valueOf: (mean: number) => number }> = {
  failing: { times: 3, margin: 0.1, valueOf: (mean) => mean },
  slow: { times: 4, margin: 20, valueOf: Math.expm1 },
};
/** Equal targets differ by this many standard errors a few times in a million. */
const LEAST_Z_SCORE = 4.5;
/** The answers that one pause has delayed arrive together, so a difference must also last this long. */
const LASTING_MS = 2000;
const REVIEW_EVERY_MS = 500;
/** An outlier gets the least share of its turns after a bad result, and each good one doubles that, up to the most. */
const LEAST_SHARE = 1 / 64;
const MOST_SHARE = 1 / 6;
/** After this long with no result it gets the most, or in light traffic it could never show that it is well. */
const UNHEARD_MS = 10_000;

/** What the comparison needs of a target. */
export interface Peer {
  readonly isInService: boolean;
  holdBack(score: Score | undefined, now: number): void;
}

/** How one target does at one kind of call, by one measure. */
export class Score extends RunningMean {
  isOutlier = false;
  /** From 1 on, the target is much worse than its peers. */
  severity = 0;
  share = LEAST_SHARE;
  private peersMean = 0;
  private worseSince = Infinity;

  constructor(
    private readonly reason: Reason,
    private readonly kind: string,
  ) {
    super();
  }

  override add(value: number, now: number): void {
    const isGood = this.isOutlier && value < (this.mean + this.peersMean) / 2;
    this.share = isGood ? Math.min(MOST_SHARE, 2 * this.share) : LEAST_SHARE;
    super.add(value, now);
  }

  compareWith(median: Score, now: number): void {
    const { times, margin, valueOf } = MEASURES[this.reason];
    const [value, peers] = [valueOf(this.mean), valueOf(median.mean)];
    this.peersMean = median.mean;
    if (now - this.updatedAt >= UNHEARD_MS) this.share = MOST_SHARE;
    this.severity = value > peers ? Math.min(Math.log(value / peers) / Math.log(times), (value - peers) / margin) : 0;
    const isWorse = this.severity >= 1 && this.zScoreOver(median) >= LEAST_Z_SCORE;
    this.worseSince = isWorse ? Math.min(this.worseSince, now) : Infinity;
    this.isOutlier = this.isOutlier ? this.severity >= 1 / 2 : this.updatedAt - this.worseSince >= LASTING_MS;
  }

  describe(): HeldBack {
    const { reason, kind, share } = this;
    const rounded = (mean: number): number => Math.round(1000 * MEASURES[reason].valueOf(mean)) / 1000;
    return { reason, kind, value: rounded(this.mean), peers: rounded(this.peersMean), share };
  }
}

/** Holds back a pool's outliers, but no more than half of the targets that are in service. */
export class Outliers {
  private readonly kinds = new Map<string, Map<Peer, Record<Reason, Score>>>();
  private held = new Set<Peer>();
  private reviewAt = 0;
  /** A review waits for a result for each score that the last one read, so its cost for each call stays small. */
  private resultsDue = 0;

  constructor(private readonly pool: { readonly targets: readonly Peer[] }) {}

  add(peer: Peer, { call, latencyMs, hasFinished }: Permit, counted: CountedKind, now: number): void {
    const scores = this.scoresOf(peer, call.kindName);
    if (scores !== undefined) {
      const logLatency = Math.log1p(latencyMs);
      if (counted !== 'ignore') scores.failing.add(counted === 'success' ? 0 : 1, now);
      // An attempt that was given up, as for a faster hedge, would have taken at least as long as it ran.
      if (counted === 'success' || (counted === 'ignore' && !hasFinished && logLatency > scores.slow.mean))
        scores.slow.add(logLatency, now);
    }
    if (--this.resultsDue <= 0 && now >= this.reviewAt) this.review(now);
  }

  /** The target starts afresh, at one kind of call or at all. */
  forget(peer: Peer, kind?: string): void {
    if (kind !== undefined) return void this.kinds.get(kind)?.delete(peer);
    for (const byPeer of this.kinds.values()) byPeer.delete(peer);
    this.held.delete(peer);
  }

  releaseAll(now: number): void {
    this.kinds.clear();
    this.review(now);
  }

  private scoresOf(peer: Peer, kind: string): Record<Reason, Score> | undefined {
    let byPeer = this.kinds.get(kind);
    if (byPeer === undefined) {
      if (this.kinds.size >= KINDS.most) return undefined;
      this.kinds.set(kind, (byPeer = new Map<Peer, Record<Reason, Score>>()));
    }
    let scores = byPeer.get(peer);
    if (scores === undefined)
      byPeer.set(peer, (scores = { failing: new Score('failing', kind), slow: new Score('slow', kind) }));
    return scores;
  }

  private review(now: number): void {
    this.reviewAt = now + REVIEW_EVERY_MS;
    this.dropStale(now);
    this.resultsDue = [...this.kinds.values()].reduce((sum, { size }) => sum + size, 0);

    const worst = this.findWorstScores(now);
    const before = this.held;
    const most = Math.floor(this.pool.targets.filter(({ isInService }) => isInService).length / 2);
    // Those that are held back stay so, or two that are about as bad would keep changing places.
    const ranked = [...worst].sort(([a, x], [b, y]) => +before.has(b) - +before.has(a) || y.severity - x.severity);
    this.held = new Set(ranked.slice(0, most).map(([peer]) => peer));
    for (const peer of before) if (!this.held.has(peer)) peer.holdBack(undefined, now);
    for (const peer of this.held) peer.holdBack(worst.get(peer), now);
  }

  private dropStale(now: number): void {
    for (const [kind, byPeer] of this.kinds) {
      for (const [peer, { failing, slow }] of byPeer)
        if (now - Math.max(failing.updatedAt, slow.updatedAt) >= PROBES.staleMs) byPeer.delete(peer);
      if (byPeer.size === 0) this.kinds.delete(kind);
    }
  }

  private findWorstScores(now: number): Map<Peer, Score> {
    const worst = new Map<Peer, Score>();
    for (const byPeer of this.kinds.values()) {
      for (const reason of ['failing', 'slow'] as const) {
        const bestFirst = [...byPeer]
          .filter(([, scores]) => now - scores[reason].updatedAt < PROBES.staleMs)
          .sort(([, a], [, b]) => a[reason].mean - b[reason].mean);
        for (const [peer, { [reason]: score }] of bestFirst) {
          // Of two in the middle, the better stands for the peers.
          score.compareWith(bestFirst[(bestFirst.length - 1) >> 1]![1][reason], now);
          if (score.isOutlier && score.severity > (worst.get(peer)?.severity ?? 0)) worst.set(peer, score);
        }
      }
    }
    return worst;
  }
}
