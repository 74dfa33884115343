import { afterEach, expect, it } from '@jest/globals';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { bundled } from '../support/bundled.js';

const LIMIT_MS = 90_000;
const script = bundled('test/liveness/nest-app.ts');

const cleanups: (() => unknown)[] = [];
afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

/** Starts an app in a process of its own, with a dependency that reads everything and answers nothing. */
async function start(scenario: string, ...args: string[]) {
  const dependency = createServer((socket) => socket.on('error', () => {}).on('data', () => dependency.emit('asked')));
  await once(dependency.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(dependency.address() as AddressInfo).port}`;
  const child = spawn(process.execPath, [script, scenario, url, ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  cleanups.push(
    () => child.kill('SIGKILL'),
    () => dependency.close(),
  );
  const exit = once(child, 'exit');
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  expect(line).toBeDefined();
  return { dependency, child, exit, line };
}

it(
  'after SIGTERM, a request to a hung dependency ends with its present attempt, and the process exits',
  async () => {
    const { dependency, child, exit, line: url } = await start('serve');
    let attempts = 0;
    dependency.on('asked', () => attempts++);
    const response = fetch(url, { headers: { connection: 'close' } });
    await once(dependency, 'asked');

    child.kill('SIGTERM');

    expect([(await response).status, await exit, attempts]).toEqual([504, [null, 'SIGTERM'], 1]);
  },
  LIMIT_MS,
);

it(
  'a failed boot with a rules file and shared state lets the process end',
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'firebreak-'));
    cleanups.push(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'rules.json'), '{}');
    const { exit, line } = await start('failBoot', join(folder, 'rules.json'));
    expect([line, await exit]).toEqual(['no database', [0, null]]);
  },
  LIMIT_MS,
);
