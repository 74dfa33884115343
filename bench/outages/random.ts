import { randomLcg } from 'd3-random';

/** Numbers in [0, 1) that depend only on the seed. Each `stream` of a seed is a sequence of its own. */
export function seeded(seed: number, stream: number): () => number {
  // Neighbouring seeds would give a linear generator related sequences.
  return randomLcg(Math.abs(Math.sin(seed * 101 + stream + 1) * 10_000) % 1);
}
