import { expect, it } from 'vitest';
import { spawnSync } from 'node:child_process';

it("ordinary users' code compiles, and a synchronous method does not", () => {
  const command = ['node_modules/typescript/bin/tsc', '--project', 'test/nest/types'];
  const { stdout, status } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
}, 120_000);
