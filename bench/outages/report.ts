import { NO_OPTIONS, WITH_TIMEOUT } from './firebreak.js';
import { COCKATIEL_README, NO_BREAKER, OPOSSUM_DEFAULTS, PEERS } from './peers.js';
import { best, measure, type Measure, type Result } from './results.js';
import type { Contender } from './simulate.js';

/** Rows of a table: each has a name and the results that it averages. */
export type Rows = Record<string, readonly Result[]>;

const TITLES = {
  misjudged: 'misjudged calls, % of those offered',
  refusedGood: 'calls refused that would have succeeded, % of those offered',
  sentInVain: 'calls sent in vain, % of those offered',
  delivered: 'answers delivered, % of those possible',
  failedWaitMs: 'ms spent waiting for calls that fail, for each call offered',
  opens: 'times opened, failed probes included',
} satisfies Partial<Record<Measure, string>>;

/** "Best overall" is the one peer setting that does best over `all`; "best for row" is chosen anew for each row. */
export function printTables(title: string, all: readonly Result[], rows: Rows): void {
  const overall = best(all, PEERS);
  for (const what of Object.keys(TITLES) as (keyof typeof TITLES)[]) {
    console.log(`\n${title}: ${TITLES[what]}`);
    const table = Object.entries({ ...rows, mean: all }).map(([name, results]) => {
      const columns = {
        'no options': NO_OPTIONS,
        'timeout set': WITH_TIMEOUT,
        'no breaker': NO_BREAKER,
        opossum: OPOSSUM_DEFAULTS,
        cockatiel: COCKATIEL_README,
        'best overall': overall,
        'best for row': best(results, PEERS),
      };
      const cells = Object.entries(columns).map(([column, contender]) => [
        column,
        Number(measure(results, contender, what).toFixed(1)),
      ]);
      return [name, Object.fromEntries(cells)];
    });
    console.table(Object.fromEntries(table));
  }
  console.log(`Best of ${PEERS.length} peer settings overall: ${overall.name}`);
  for (const [name, results] of Object.entries(rows)) console.log(`  for ${name}: ${best(results, PEERS).name}`);
}

export function printRatio(title: string, contender: Contender, results: readonly Result[], target?: number): void {
  if (results.length === 0) return;
  const ours = measure(results, contender);
  const peer = best(results, PEERS);
  const theirs = measure(results, peer);
  const verdict =
    target === undefined ? '' : `; target ${target.toFixed(2)}: ${ours <= target * theirs ? 'met' : 'MISSED'}`;
  console.log(
    `${title} (${results.length}): ${ours.toFixed(2)} against the best single peer setting's ${theirs.toFixed(2)}, ratio ${(ours / theirs).toFixed(2)}${verdict}`,
  );
  const both = (what: Measure): string =>
    [contender, peer].map((each) => measure(results, each, what).toFixed(2)).join(' against ');
  console.log(`    refused but would have succeeded: ${both('refusedGood')}; sent in vain: ${both('sentInVain')}`);
}

export function printWorstRow(title: string, results: readonly Result[], points: number): void {
  if (results.length === 0) return;
  const gap = (result: Result): number => measure([result], WITH_TIMEOUT) - measure([result], best([result], PEERS));
  const worst = results.toSorted((a, b) => gap(b) - gap(a))[0]!;
  const over = results.filter((result) => gap(result) > points).length;
  console.log(
    `${title}: ${over} of ${results.length} are more than ${points} points behind their own best peer setting; ` +
      `the widest gap is ${gap(worst).toFixed(1)} (${worst.scenario.name})`,
  );
}
