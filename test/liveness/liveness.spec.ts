import { expect, it } from '@jest/globals';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { bundled } from '../support/bundled.js';

const LIMIT_MS = 90_000;
const script = bundled('test/liveness/scenarios.ts');

it.concurrent.each([
  [
    'a pending timeout, deadline or backoff keeps the process alive',
    'waiting',
    'CALL_TIMEOUT CALL_TIMEOUT retried CALL_TIMEOUT',
  ],
  ['so does the timeout that injected latency brings', 'slowed', '1 CALL_TIMEOUT'],
  ['an idle or open breaker lets the process end', 'idle', 'left ok down down open'],
  ['so does a call to which no timeout applies', 'unstoppable', '0 1'],
  [
    'a closed registry lets it end, once every call has settled',
    'closed',
    'down CALL_TIMEOUT finished CALL_TIMEOUT CALL_TIMEOUT CALL_TIMEOUT',
  ],
])(
  '%s, with no warning or unhandled error',
  async (_, scenario, outcomes) => {
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [script, scenario], { timeout: LIMIT_MS });
    expect([stdout.trim(), stderr]).toEqual([outcomes, '']);
  },
  LIMIT_MS + 5000,
);
