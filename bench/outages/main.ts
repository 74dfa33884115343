// How well each breaker judges an outage. README.md has the method.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { drawChart } from './chart.js';
import { NO_OPTIONS, NO_TIMEOUT, WITH_TIMEOUT } from './firebreak.js';
import { NAMED_SCENARIOS, OVERLOAD } from './named-scenarios.js';
import { NO_BREAKER, OPOSSUM_DEFAULTS, PEERS } from './peers.js';
import { randomScenario } from './random-scenarios.js';
import { printRatio, printTables, printWorstRow } from './report.js';
import { best, measure, run, type Result } from './results.js';
import { reportWellDependencies } from './well-report.js';

const CONTENDERS = [NO_OPTIONS, WITH_TIMEOUT, NO_BREAKER, ...PEERS];

/** Calls a second at each instance from which a scenario counts as busy. */
const BUSY = 20;

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '5000' },
    seeds: { type: 'string', default: '3' },
    random: { type: 'string', default: '54' },
    well: { type: 'string', default: '180' },
    chart: { type: 'string', default: 'docs/images/overload.svg' },
  },
});
const count = z.coerce.number().int().min(0);
const options = z
  .object({ seed: count, seeds: count.min(1), random: count, well: count, chart: z.string() })
  .parse(values);

// The peers spend most of a refusal on its stack trace, and virtual time takes no account of that.
Error.stackTraceLimit = 0;

const named: Result[] = [];
for (const scenario of NAMED_SCENARIOS) named.push(await run(scenario, CONTENDERS, options.seed, options.seeds));
printTables('Named scenarios', named, byName(named));

const overload = named.find(({ scenario }) => scenario === OVERLOAD)!;
const tuned = best(named, PEERS);
writeFileSync(options.chart, drawChart(overload, [NO_OPTIONS, OPOSSUM_DEFAULTS, tuned]));

const drawn: Result[] = [];
for (let seed = options.seed; seed < options.seed + options.random; seed++) {
  drawn.push(await run(randomScenario(seed), CONTENDERS, seed, 1));
}
if (drawn.length > 0) printTables('Random scenarios', drawn, byName(drawn));

const isBusy = ({ scenario }: Result): boolean => scenario.rate / scenario.instances >= BUSY;
console.log('\nMisjudged calls');
printRatio('Named scenarios, no options', NO_OPTIONS, named, 1 / 5);
printRatio('Named scenarios, timeout set', WITH_TIMEOUT, named, 1 / 4);
printRatio('Random scenarios, no options', NO_OPTIONS, drawn);
printRatio('Random scenarios, timeout set', WITH_TIMEOUT, drawn, 0.7);
printRatio(`  with ${BUSY} calls a second or more at each instance`, WITH_TIMEOUT, drawn.filter(isBusy));
printRatio(
  '  with fewer',
  WITH_TIMEOUT,
  drawn.filter((result) => !isBusy(result)),
);
printWorstRow('Named scenarios, timeout set', named, 3);
printWorstRow('Random scenarios, timeout set', drawn, 3);

// Work that takes no signal has no timeout, so an answer counts however late it comes. Only a hang compares fairly.
const hang = await run(
  NAMED_SCENARIOS.find(({ name }) => name === 'hang')!,
  [NO_TIMEOUT],
  options.seed,
  options.seeds,
);
console.log(`Hang, with no timeout at all: ${measure([hang], NO_TIMEOUT).toFixed(2)}`);

await reportWellDependencies(options.seed, options.well);

function byName(results: readonly Result[]): Record<string, Result[]> {
  const rows: Record<string, Result[]> = {};
  for (const result of results) (rows[result.scenario.name] ??= []).push(result);
  return rows;
}
