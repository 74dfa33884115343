import { expect, it } from '@jest/globals';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { bundled } from '../support/bundled.js';
import { fileWith } from '../support/rules-files.js';

it('loses no call and leaks nothing in 500 reloads under load', async () => {
  const args = ['--expose-gc', bundled('test/live-rules/under-load.ts'), fileWith('', 'rules.json')];
  // The process never closes its registry, so it ends only if no timer or watcher was left behind.
  const run = JSON.parse((await promisify(execFile)(process.execPath, args, { timeout: 170_000 })).stdout);

  expect(run.started).toBeGreaterThan(500);
  expect(run).toMatchObject({
    reloads: 500,
    errors: [],
    answered: run.started,
    totals: { successes: run.started, failures: 0, rejected: 0, ignored: 0 },
    inFlight: 0,
    queued: 0,
    breakers: ['busy', 'passing500'],
  });
  // V8's inline caches may hold the odd one.
  expect(run.retained).toBeLessThan(5);
  expect(run.grownBytes).toBeLessThan(500_000);
}, 180_000);
