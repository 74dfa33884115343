/** The mean follows about this many of the latest values, and fewer where that many would be older than `MEMORY_MS`. */
const MEMORY_VALUES = 32;
const MEMORY_MS = 30_000;

/** An exponentially weighted mean that knows how sure it is. */
export class RunningMean {
  mean = 0;
  updatedAt = -Infinity;
  private count = 0;
  private variance = 0;
  /** The sum of the squares of the values' weights: one over the effective number of values. */
  private squaredWeights = 1;

  add(value: number, now: number): void {
    const kept = this.count / (1 + Math.max(0, now - this.updatedAt) / MEMORY_MS);
    this.count = Math.min(MEMORY_VALUES, kept + 1);
    this.updatedAt = now;
    const weight = 1 / this.count;
    const deviation = value - this.mean;
    this.mean += weight * deviation;
    this.variance = (1 - weight) * (this.variance + weight * deviation * deviation);
    this.squaredWeights = (1 - weight) * (1 - weight) * this.squaredWeights + weight * weight;
  }

  /** By how many standard errors it exceeds the other, if both had one source. A few values never score high. */
  zScoreOver(other: RunningMean): number {
    const gap = this.mean - other.mean;
    const jointVariance = (this.variance + other.variance) / 2 + (gap * gap) / 4;
    return gap / Math.sqrt(jointVariance * (this.squaredWeights + other.squaredWeights)) || 0;
  }
}
