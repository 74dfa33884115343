import { expect, it } from '@jest/globals';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

it('the testing kit keeps the same rules under Vitest', async () => {
  const command = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/testing-kit/vitest.config.js'];
  const { stdout } = await promisify(execFile)(process.execPath, [...command, '--reporter', 'json']).catch((run) => {
    throw new Error(`Vitest failed.\n${run.stderr}\n${run.stdout}`);
  });
  const { numPassedTests, numTotalTests } = JSON.parse(stdout);
  expect(numTotalTests).toBeGreaterThan(0);
  expect(numPassedTests).toBe(numTotalTests);
}, 120_000);
