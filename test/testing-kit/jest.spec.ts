import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

it('the testing kit keeps the same rules under Jest', async () => {
  const jest = ['--experimental-vm-modules', 'node_modules/jest/bin/jest.js', '--json'];
  const { stdout } = await promisify(execFile)(process.execPath, [
    ...jest,
    '--config',
    'test/testing-kit/jest.config.js',
  ]);
  const { numPassedTests, numTotalTests } = JSON.parse(stdout);
  expect(numTotalTests).toBeGreaterThan(0);
  expect(numPassedTests).toBe(numTotalTests);
}, 120_000);
