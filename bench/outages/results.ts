import type { Scenario } from './scenario.js';
import { simulate, type Contender, type Score } from './simulate.js';

export type Measure = Exclude<keyof Score, 'answersBySecond'>;

/** Every contender's runs of one scenario. */
export interface Result {
  scenario: Scenario;
  scores: Map<Contender, Score[]>;
}

/** A scenario with fewer calls than this is noisy, and is run more often to make up for it. */
const STEADY_CALLS = 10_000;
const MOST_REPEATS = 10;

export async function run(
  scenario: Scenario,
  contenders: readonly Contender[],
  firstSeed: number,
  seeds: number,
): Promise<Result> {
  const runs = seeds * Math.min(MOST_REPEATS, Math.ceil(STEADY_CALLS / (scenario.rate * scenario.seconds)));
  const scores = new Map<Contender, Score[]>(contenders.map((contender) => [contender, []]));
  for (const [contender, list] of scores) {
    while (list.length < runs) list.push(await simulate(scenario, contender, firstSeed + list.length));
  }
  return { scenario, scores };
}

export const mean = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

/** Each scenario weighs the same. */
export function measure(results: readonly Result[], contender: Contender, what: Measure = 'misjudged'): number {
  return mean(results.map(({ scores }) => mean(scores.get(contender)!.map((score) => score[what]))));
}

/** The one contender that misjudges the fewest calls over these results. */
export function best(results: readonly Result[], contenders: readonly Contender[]): Contender {
  return contenders.toSorted((a, b) => measure(results, a) - measure(results, b))[0]!;
}
