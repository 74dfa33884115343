// How well each balancer steers around an instance that is sick but not dead. README.md has the method.
import { mean } from 'es-toolkit';
import { BALANCERS } from './balancers.js';
import { LIMPS, simulateLimp, type LimpResult } from './simulate.js';

const SEEDS = [5000, 5001, 5002];

const percentOf = (turns: readonly boolean[]): number => 100 * mean(turns.map(Number));
const MEASURES: Record<string, (result: LimpResult) => number> = {
  'Failed calls, % of those made during the fault': ({ failed, latenciesMs }) => (100 * failed) / latenciesMs.length,
  'p99 during the fault, ms': ({ latenciesMs }) =>
    latenciesMs.sort((a, b) => a - b)[Math.floor(0.99 * latenciesMs.length)]!,
  "The sick target's share from 30 s into the fault, %": ({ sickTurns }) => percentOf(sickTurns),
  'Its share from 30 s after the fault, %': ({ healedTurns }) => percentOf(healedTurns),
};

const tables: Record<string, Record<string, Record<string, number>>> = {};
for (const limp of LIMPS) {
  for (const balancer of BALANCERS) {
    const results: LimpResult[] = [];
    for (const seed of SEEDS) results.push(await simulateLimp(limp, balancer, seed));
    for (const [title, measure] of Object.entries(MEASURES))
      ((tables[title] ??= {})[limp.name] ??= {})[balancer.name] = Number(mean(results.map(measure)).toFixed(2));
  }
}
for (const [title, table] of Object.entries(tables)) {
  console.log(`\n${title}`);
  console.table(table);
}
