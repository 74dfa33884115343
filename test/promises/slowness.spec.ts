// Slowness delays; only failure refuses.
import { expect, it } from '@jest/globals';
import { drawWorkload, harmIn } from './workloads.js';

/** The later ones draw latencies that rise, fall or swing just as a queue would. */
const SEEDS = [...Array.from({ length: 40 }, (_, index) => index + 1), 490, 502, 812, 1118, 1304, 1533, 2494, 2561];

it('loses, reorders and greatly delays no call of a program in which none fails or times out', async () => {
  const runs = [];
  for (const seed of SEEDS) runs.push(await harmIn(drawWorkload(seed)));
  expect(runs.flatMap(({ harms }) => harms)).toEqual([]);
  expect(runs.filter(({ wasSilent }) => wasSilent).length).toBeLessThan(SEEDS.length / 5);
}, 30_000);
