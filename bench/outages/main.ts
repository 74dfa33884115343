// How well each breaker judges an outage. docs/outage-benchmark.md has the method.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { drawChart } from './chart.js';
import { FIREBREAK } from './firebreak.js';
import { NAMED_SCENARIOS, OVERLOAD } from './named-scenarios.js';
import { NO_BREAKER, OPOSSUM_DEFAULTS, PEERS } from './peers.js';
import { randomScenario } from './random-scenarios.js';
import { printRatio, printTables, printWorstRow } from './report.js';
import { best, run, type Result } from './results.js';

const CONTENDERS = [FIREBREAK, NO_BREAKER, ...PEERS];

/** Calls a second at each instance from which a scenario counts as busy. */
const BUSY = 20;

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '2000' },
    seeds: { type: 'string', default: '3' },
    random: { type: 'string', default: '54' },
    chart: { type: 'string', default: 'docs/images/overload.svg' },
  },
});
const count = z.coerce.number().int().min(0);
const options = z.object({ seed: count, seeds: count.min(1), random: count, chart: z.string() }).parse(values);

// The peers spend most of a refusal on its stack trace, and virtual time takes no account of that.
Error.stackTraceLimit = 0;

const named: Result[] = [];
for (const scenario of NAMED_SCENARIOS) named.push(await run(scenario, CONTENDERS, options.seed, options.seeds));
printTables('Named scenarios', named, byName(named));

const overload = named.find(({ scenario }) => scenario === OVERLOAD)!;
const tuned = best(named, PEERS);
writeFileSync(options.chart, drawChart(overload, [FIREBREAK, OPOSSUM_DEFAULTS, tuned]));

const drawn: Result[] = [];
for (let seed = options.seed; seed < options.seed + options.random; seed++) {
  drawn.push(await run(randomScenario(seed), CONTENDERS, seed, 1));
}
if (drawn.length > 0) printTables('Random scenarios', drawn, byName(drawn));

const isBusy = ({ scenario }: Result): boolean => scenario.rate / scenario.instances >= BUSY;
console.log('\nMisjudged calls');
printRatio('Named scenarios', named, 1 / 4);
printRatio('Random scenarios', drawn, 1 / 3);
printRatio(`  with ${BUSY} calls a second or more at each instance`, drawn.filter(isBusy));
printRatio(
  '  with fewer',
  drawn.filter((result) => !isBusy(result)),
);
printWorstRow('Named scenarios', named, 3);
printWorstRow('Random scenarios', drawn, 3);

function byName(results: readonly Result[]): Record<string, Result[]> {
  const rows: Record<string, Result[]> = {};
  for (const result of results) (rows[result.scenario.name] ??= []).push(result);
  return rows;
}
