import type { CircuitSettings } from '../config/settings.js';

/** Recent calls, as running sums: recording and reading take constant time. */
export abstract class Window {
  calls = 0;
  failures = 0;
  slowCalls = 0;
  latencySumMs = 0;

  abstract record(failed: boolean, slow: boolean, latencyMs: number, now: number): void;

  /** Drops what is too old. Call it before reading the sums. */
  abstract advance(now: number): void;

  abstract callsPerSecond(now: number): number;

  /** Time since the oldest call that it holds. */
  abstract ageMs(now: number): number;

  protected add(calls: number, failures: number, slowCalls: number, latencySumMs: number): void {
    this.calls += calls;
    this.failures += failures;
    this.slowCalls += slowCalls;
    this.latencySumMs = this.calls === 0 ? 0 : this.latencySumMs + latencySumMs;
  }
}

export function createWindow({ window }: CircuitSettings): Window {
  return 'calls' in window ? new CountWindow(window.calls) : new TimeWindow(window.durationMs, window.holdCalls);
}

/** A call leaves a time window at most 1/BUCKETS of its length early, and never late. */
const BUCKETS = 20;

class Bucket {
  calls = 0;
  failures = 0;
  slowCalls = 0;
  latencySumMs = 0;
  next: Bucket | undefined = undefined;

  constructor(readonly startedAt: number) {}
}

/** Buckets exist only where there were calls, which keeps a quiet key small. */
export class TimeWindow extends Window {
  private oldest: Bucket | undefined = undefined;
  private newest: Bucket | undefined = undefined;

  constructor(
    private readonly durationMs: number,
    private readonly holdCalls: number,
  ) {
    super();
  }

  record(failed: boolean, slow: boolean, latencyMs: number, now: number): void {
    let bucket = this.newest;
    if (bucket === undefined || now - bucket.startedAt >= this.durationMs / BUCKETS) bucket = this.startBucket(now);
    bucket.calls++;
    bucket.failures += failed ? 1 : 0;
    bucket.slowCalls += slow ? 1 : 0;
    bucket.latencySumMs += latencyMs;
    this.add(1, failed ? 1 : 0, slow ? 1 : 0, latencyMs);
    this.advance(now);
  }

  advance(now: number): void {
    let bucket = this.oldest;
    while (bucket !== undefined && now - bucket.startedAt >= this.durationMs) {
      if (this.calls - bucket.calls < this.holdCalls) return this.thinOut(bucket);
      this.add(-bucket.calls, -bucket.failures, -bucket.slowCalls, -bucket.latencySumMs);
      bucket = this.oldest = bucket.next;
      if (bucket === undefined) this.newest = undefined;
    }
  }

  callsPerSecond(now: number): number {
    return (this.calls * 1000) / Math.max(this.durationMs, this.ageMs(now));
  }

  ageMs(now: number): number {
    return now - (this.oldest?.startedAt ?? now);
  }

  /** Keeps only as much of an expired bucket as `holdCalls` needs, so an old burst cannot outvote new calls. */
  private thinOut(bucket: Bucket): void {
    const calls = this.calls - this.holdCalls;
    if (calls <= 0) return;
    const share = calls / bucket.calls;
    const failures = Math.round(bucket.failures * share);
    const slowCalls = Math.round(bucket.slowCalls * share);
    const latencySumMs = bucket.latencySumMs * share;
    bucket.calls -= calls;
    bucket.failures -= failures;
    bucket.slowCalls -= slowCalls;
    bucket.latencySumMs -= latencySumMs;
    this.add(-calls, -failures, -slowCalls, -latencySumMs);
  }

  private startBucket(now: number): Bucket {
    const bucket = new Bucket(now);
    if (this.newest === undefined) this.oldest = bucket;
    else this.newest.next = bucket;
    return (this.newest = bucket);
  }
}

interface Entry {
  failures: number;
  slowCalls: number;
  latencyMs: number;
  at: number;
}

class CountWindow extends Window {
  private readonly ring: Entry[] = [];
  private cursor = 0;

  constructor(private readonly size: number) {
    super();
  }

  record(failed: boolean, slow: boolean, latencyMs: number, now: number): void {
    const old = this.ring[this.cursor];
    if (old !== undefined) this.add(-1, -old.failures, -old.slowCalls, -old.latencyMs);
    const entry = old ?? (this.ring[this.cursor] = { failures: 0, slowCalls: 0, latencyMs, at: now });
    entry.failures = failed ? 1 : 0;
    entry.slowCalls = slow ? 1 : 0;
    entry.latencyMs = latencyMs;
    entry.at = now;
    this.add(1, entry.failures, entry.slowCalls, latencyMs);
    this.cursor = (this.cursor + 1) % this.size;
  }

  advance(): void {}

  callsPerSecond(now: number): number {
    return (this.calls * 1000) / Math.max(1, this.ageMs(now));
  }

  ageMs(now: number): number {
    return now - ((this.ring[this.cursor] ?? this.ring[0])?.at ?? now);
  }
}
