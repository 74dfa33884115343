// How well each breaker judges an outage. README.md has the method.
import { partition } from 'es-toolkit';
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { drawChart } from './chart.js';
import { NO_OPTIONS, NO_TIMEOUT, WITH_TIMEOUT } from './firebreak.js';
import { MIXED_OVERLOAD, MIXED_SCENARIOS } from './mixed-scenarios.js';
import { NAMED_SCENARIOS, OVERLOAD } from './named-scenarios.js';
import { NO_BREAKER, OPOSSUM_DEFAULTS, PEERS } from './peers.js';
import { randomScenario } from './random-scenarios.js';
import { printRatio, printTables, printWorstRow } from './report.js';
import { best, measure, run, type Result } from './results.js';
import type { Scenario } from './scenario.js';
import { reportWellDependencies } from './well-report.js';

const CONTENDERS = [NO_OPTIONS, WITH_TIMEOUT, NO_BREAKER, ...PEERS];

const SETS = ['named', 'mixed', 'random', 'well'] as const;

/** The most calls that we may misjudge, as a share of those that the best peer setting does. */
const TARGET = 0.25;
const RANDOM_TARGET = 0.7;

/** Calls a second at each instance from which a scenario counts as busy. */
const BUSY = 20;

const { values } = parseArgs({
  options: {
    sets: { type: 'string', default: SETS.join() },
    seed: { type: 'string', default: '5000' },
    seeds: { type: 'string', default: '3' },
    random: { type: 'string', default: '54' },
    well: { type: 'string', default: '180' },
    chart: { type: 'string', default: 'docs/images/overload.svg' },
  },
});
const count = z.coerce.number().int().min(0);
const options = z
  .object({
    sets: z.array(z.enum(SETS)),
    seed: count,
    seeds: count.min(1),
    random: count,
    well: count,
    chart: z.string(),
  })
  .parse({ ...values, sets: values.sets.split(',') });

// The peers spend most of a refusal on its stack trace, and virtual time takes no account of that.
Error.stackTraceLimit = 0;

const RUNS = {
  named: runNamed,
  mixed: runMixed,
  random: runRandom,
  well: () => reportWellDependencies(options.seed, options.well),
};
for (const set of options.sets) await RUNS[set]();

async function runNamed(): Promise<void> {
  const named = await runFixedSet('Named scenarios', NAMED_SCENARIOS);
  const overload = named.find(({ scenario }) => scenario === OVERLOAD)!;
  writeFileSync(options.chart, drawChart(overload, [NO_OPTIONS, OPOSSUM_DEFAULTS, best(named, PEERS)]));
  await printWithNoTimeout(NAMED_SCENARIOS.filter(({ name }) => name === 'hang'));
}

async function runMixed(): Promise<void> {
  await runFixedSet('Mixed scenarios', MIXED_SCENARIOS);
  await printWithNoTimeout(MIXED_SCENARIOS.filter((scenario) => scenario !== MIXED_OVERLOAD));
}

async function runFixedSet(title: string, scenarios: readonly Scenario[]): Promise<Result[]> {
  const results: Result[] = [];
  for (const scenario of scenarios) results.push(await run(scenario, CONTENDERS, options.seed, options.seeds));
  printTables(title, results, byName(results));
  console.log('\nMisjudged calls');
  printRatio(`${title}, no options`, NO_OPTIONS, results, TARGET);
  printRatio(`${title}, timeout set`, WITH_TIMEOUT, results, TARGET);
  printWorstRow(`${title}, timeout set`, results, 3);
  return results;
}

/** Work that takes no signal has no timeout, so an answer counts however late it comes. No overload compares fairly. */
async function printWithNoTimeout(scenarios: readonly Scenario[]): Promise<void> {
  for (const scenario of scenarios) {
    const result = await run(scenario, [NO_TIMEOUT], options.seed, options.seeds);
    console.log(`With no timeout at all, ${scenario.name}: ${measure([result], NO_TIMEOUT).toFixed(2)}`);
  }
}

async function runRandom(): Promise<void> {
  const drawn: Result[] = [];
  for (let seed = options.seed; seed < options.seed + options.random; seed++) {
    drawn.push(await run(randomScenario(seed), CONTENDERS, seed, 1));
  }
  if (drawn.length === 0) return;
  printTables('Random scenarios', drawn, byName(drawn));
  const [busy, quiet] = partition(drawn, ({ scenario }) => scenario.rate / scenario.instances >= BUSY);
  console.log('\nMisjudged calls');
  printRatio('Random scenarios, no options', NO_OPTIONS, drawn);
  printRatio('Random scenarios, timeout set', WITH_TIMEOUT, drawn, RANDOM_TARGET);
  printRatio(`  with ${BUSY} calls a second or more at each instance`, WITH_TIMEOUT, busy);
  printRatio('  with fewer', WITH_TIMEOUT, quiet);
  printWorstRow('Random scenarios, timeout set', drawn, 3);
}

function byName(results: readonly Result[]): Record<string, Result[]> {
  const rows: Record<string, Result[]> = {};
  for (const result of results) (rows[result.scenario.name] ??= []).push(result);
  return rows;
}
