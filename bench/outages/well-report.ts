import { NO_TIMEOUT } from './firebreak.js';
import type { Scenario } from './scenario.js';
import { simulate } from './simulate.js';
import { SLOW_PROVIDER, wellScenario, withBlip } from './well-scenarios.js';

const SLOW_PROVIDER_RUNS = 10;
const MOST_REFUSED = 60;

const verdict = (isMet: boolean): string => (isMet ? 'met' : 'MISSED');

/** A minute, or five of the latencies that most calls have after the blip. */
function allowedSeconds({ latencyMs, slowMethod, seconds, at }: Scenario): number {
  const usualMs = slowMethod !== undefined && slowMethod.share >= 0.5 ? slowMethod.latencyMs : latencyMs;
  return Math.max(60, (5 * usualMs * (at(seconds).slowdown ?? 1)) / 1000);
}

/** The work takes no signal here, since some of these answers take longer than the default timeout. */
export async function reportWellDependencies(firstSeed: number, count: number): Promise<void> {
  const rows: Record<string, { runs: number; lost: number; 'slowest close, s': number; 'closed too late': number }> =
    {};
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const scenario = wellScenario(seed);
    const row = (rows[scenario.name] ??= { runs: 0, lost: 0, 'slowest close, s': 0, 'closed too late': 0 });
    row.runs++;
    row.lost += (await simulate(scenario, NO_TIMEOUT, seed)).lost;
    const blip = withBlip(wellScenario(seed), seed);
    const { secondsToClose } = await simulate(blip, NO_TIMEOUT, seed);
    row['slowest close, s'] = Math.max(row['slowest close, s'], Math.round(secondsToClose));
    if (secondsToClose > allowedSeconds(blip)) row['closed too late']++;
  }
  console.log('\nWell dependencies: calls lost, and the time to close after a blip');
  console.table(rows);
  console.log(`No call is lost: ${verdict(Object.values(rows).every(({ lost }) => lost === 0))}`);
  const isPrompt = Object.values(rows).every((row) => row['closed too late'] === 0);
  console.log(`Closed within a minute or five latencies: ${verdict(isPrompt)}`);

  const refused: number[] = [];
  while (refused.length < SLOW_PROVIDER_RUNS) {
    refused.push((await simulate(SLOW_PROVIDER, NO_TIMEOUT, firstSeed + refused.length)).lost);
  }
  const [least, most] = [Math.min(...refused), Math.max(...refused)];
  console.log(
    `A provider with 30 s answers: ${least} to ${most} calls refused after it healed; target ${MOST_REFUSED}: ${verdict(most <= MOST_REFUSED)}`,
  );
}
