// Slowness delays; only failure refuses.
import { expect, it } from '@jest/globals';
import { drawWorkload, harmIn } from './workloads.js';

const SEEDS = 36;

it('loses, reorders and greatly delays no call of a program in which none fails or times out', async () => {
  const runs = [];
  for (let seed = 1; seed <= SEEDS; seed++) runs.push(await harmIn(drawWorkload(seed)));
  expect(runs.flatMap(({ harms }) => harms)).toEqual([]);
  expect(runs.filter(({ wasSilent }) => wasSilent).length).toBeLessThan(SEEDS / 5);
}, 30_000);
