import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { execFile } from 'node:child_process';
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';
import { bundled } from '../support/bundled.js';
import { play } from '../support/calls.js';
import { fileWith, following, optionsIn, recordingLogger, scratchFolder } from '../support/rules-files.js';
import { until } from '../support/until.js';

const withProbes = (probes) => `breakers:\n  a:\n    probes: ${probes}\n`;
const probesOf = (registry) => optionsIn(registry).a.probes;

afterEach(() => void jest.useRealTimers());

describe('a reload follows', () => {
  it.each([
    ['a write in place', (path, text) => writeFileSync(path, text)],
    ['a rename over the file', (path, text) => (writeFileSync(`${path}.tmp`, text), renameSync(`${path}.tmp`, path))],
    ['a rename away and a new file', (path, text) => (renameSync(path, `${path}~`), writeFileSync(path, text))],
    [
      'a new folder',
      (path, text) => (rmSync(dirname(path), { recursive: true }), mkdirSync(dirname(path)), writeFileSync(path, text)),
    ],
  ])('%s, time after time', async (_, save) => {
    const path = fileWith(withProbes(1));
    const { registry, errors } = following(path);
    for (const probes of [2, 3, 4]) {
      save(path, withProbes(probes));
      await until(() => probesOf(registry) === probes);
    }
    expect(errors).toEqual([]);
  });

  it("a ConfigMap's symlink swap, time after time", async () => {
    const at = join.bind(null, scratchFolder());
    const publish = (version) => {
      mkdirSync(at(`..v${version}`));
      writeFileSync(at(`..v${version}/rules.yaml`), withProbes(version));
      symlinkSync(`..v${version}`, at('..data_tmp'));
      renameSync(at('..data_tmp'), at('..data'));
      rmSync(at(`..v${version - 1}`), { recursive: true, force: true });
    };
    publish(1);
    symlinkSync('..data/rules.yaml', at('rules.yaml'));
    const { registry, errors } = following(at('rules.yaml'));
    for (const version of [2, 3, 4]) {
      publish(version);
      await until(() => probesOf(registry) === version);
    }
    expect(errors).toEqual([]);
  });
});

it('keeps states and overrides, and logs what changed', async () => {
  const path = fileWith('breakers:\n  a: { trip: { consecutiveFailures: 1 }, openFor: 1h }\n  b:\n  c:\n');
  const { registry, logs } = following(path);
  await play(registry.get('a'), 'F');
  registry.get('b').forceOpen();
  writeFileSync(path, 'defaults: { timeout: 1s }\nbreakers:\n  a: { openFor: 2h }\n  b:\n  d:\n');
  await until(() => logs.length > 0);
  expect(logs).toEqual([
    `Rules reloaded from ${path}: changed defaults, changed [ 'a' ], added [ 'd' ], removed [ 'c' ].`,
  ]);
  expect(registry.list().map(({ name, state }) => `${name} ${state}`)).toEqual(['a open', 'b forced-open', 'd closed']);
});

describe('the last good rules stay, until the file is mended, when it', () => {
  const GOOD = 'breakers:\n  a:\n    timeout: 30s\n  b:\n    timeout: 30s\n';
  it.each([
    [
      'has one bad value',
      GOOD,
      GOOD.replace('30s', '1s').replace('30s', 'soon'),
      /yaml:5: Breaker "b": timeout is "soon"/,
    ],
    ['has a conflict', GOOD, `${GOOD}    hedge: { after: 1m }\n`, /yaml:6: Breaker "b": hedge.after/],
    ['has bad syntax', GOOD, `${GOOD}  c: {\n`, /yaml:6: cannot read "c: {"/],
    ['is empty', GOOD, '', /is empty/],
    ['is gone', GOOD, undefined, /no such rules file/],
    ['is too large', GOOD, `${GOOD}#`.padEnd(2 ** 20 + 1), /at most 1 MB/],
    ['stops inside a value', GOOD, GOOD.slice(0, -3), /yaml:5: .*half-written/],
    ['stops inside a new value', GOOD, 'breakers:\n  a:\n    timeout: 4', /yaml:3: .*end it with a line break/],
    [
      'has lost its end mark',
      `${GOOD}...\n`,
      'breakers:\n  a:\n    timeout: 5s\n',
      /yaml:3: .*end it with a "..." line/,
    ],
  ])('%s', async (_, good, bad, message) => {
    const path = fileWith(good);
    const { registry, errors, logs } = following(path);
    if (bad === undefined) rmSync(path);
    else writeFileSync(path, bad);
    await until(() => errors.length > 0);
    expect(errors[0]).toMatch(message);
    expect(optionsIn(registry)).toEqual({ a: { timeout: 30_000 }, b: { timeout: 30_000 } });

    writeFileSync(path, good.replace('30s', '2s'));
    await until(() => logs.length > 0);
    expect(optionsIn(registry).a).toEqual({ timeout: 2000 });
  });
});

it('takes no version that is cut inside a line, nor any cut version of a file with an end mark', () => {
  for (const mark of ['', '...']) {
    const text = (timeout) => `breakers:\n  a:\n    timeout: ${timeout} # slow\n  b: { probes: 12 }\n${mark}`;
    const path = fileWith(text('30s'));
    const source = rulesFile(path);
    const inForce = source.read();
    for (let length = 0; length < text('40s').length; length++) {
      const cut = text('40s').slice(0, length);
      if (mark === '' && cut.endsWith('\n')) continue;
      writeFileSync(path, cut);
      expect(() => source.read(inForce)).toThrow('rules.yaml');
    }
  }
});

it.each([
  ['got shorter', `${withProbes(1)}  b:\n`, withProbes(2)],
  ['never had a final line break', withProbes(1).trimEnd(), withProbes(2).trimEnd()],
  ['has other line ends', withProbes(1), withProbes(2).replaceAll('\n', '\r\n')],
  ['ends with the end mark and no line break', withProbes(1), `${withProbes(2)}...`],
  ['is JSON with no final line break', '{ "breakers": { "a": {} } }\n', '{"breakers":{"a":{"probes":2}}}'],
])('takes a whole file that %s', async (_, before, after) => {
  const path = fileWith(before);
  const { registry, logs } = following(path);
  writeFileSync(path, after);
  await until(() => logs.length > 0);
  expect(optionsIn(registry)).toEqual({ a: { probes: 2 } });
});

it('waits for as long as the writer keeps writing', () => {
  jest.useFakeTimers();
  const path = fileWith(withProbes(1));
  const { registry } = following(path, {}, 250);
  writeFileSync(path, withProbes(20));
  jest.advanceTimersByTime(400);
  writeFileSync(path, `${withProbes(20)}  b:\n`);
  jest.advanceTimersByTime(300);
  expect(optionsIn(registry)).toEqual({ a: { probes: 1 } });
  jest.advanceTimersByTime(100);
  expect(optionsIn(registry)).toEqual({ a: { probes: 20 }, b: {} });
});

it('opens and reloads a file whose window has no unit, and warns once for each version', async () => {
  const path = fileWith('breakers:\n  a:\n    window: 12\n');
  const warnings = [];
  const logger = { log() {}, error() {}, warn: (line) => warnings.push(line) };
  const registry = new CircuitBreakerRegistry({ rules: rulesFile(path, { settleFor: 10 }), logger });
  expect(optionsIn(registry)).toEqual({ a: { window: 12 } });
  writeFileSync(path, 'breakers:\n  a:\n    probes: 2\n    window: 12\n');
  await until(() => probesOf(registry) === 2);
  await registry.close();
  expect(warnings).toEqual([3, 4].map((line) => expect.stringContaining(`yaml:${line}: Breaker "a": window is 12`)));
});

it('lets a change to an entry replace an update of the same field, and of no other', async () => {
  const path = fileWith('breakers:\n  a: { probes: 1, retry: { delay: 1, factor: 1 } }\n');
  const { registry, logs } = following(path);
  registry.update('a', { probes: 5, timeout: 5, retry: { attempts: 5, delay: 5 } });
  writeFileSync(path, 'defaults: { timeout: 2 }\nbreakers:\n  a: { probes: 2, retry: { delay: 2, factor: 1 } }\n');
  await until(() => logs.length > 0);
  expect(optionsIn(registry).a).toEqual({ probes: 2, timeout: 5, retry: { attempts: 5, delay: 2, factor: 1 } });
});

it('refuses to remove a breaker that a decorator uses, in each of two apps that share the source', async () => {
  @Injectable()
  class Quotes {
    @CircuitBreaker('a')
    async get() {
      return 'ok';
    }
  }
  const path = fileWith(withProbes(1));
  const { logger, errors } = recordingLogger();
  const root = CircuitBreakerModule.forRoot({ rules: rulesFile(path, { settleFor: 10 }), logger });
  const start = async () => (await Test.createTestingModule({ imports: [root], providers: [Quotes] }).compile()).init();
  const [first, second] = [await start(), await start()];

  writeFileSync(path, '# a is gone\nbreakers:\n  b:\n');
  await until(() => errors.length >= 2);
  expect(errors[0]).toMatch(/yaml:2: Breaker "a" cannot be removed: Quotes.get uses it/);
  expect(await first.get(Quotes).get()).toBe('ok');

  const closed = first.get(CircuitBreakerRegistry);
  await first.close();
  writeFileSync(path, withProbes(2));
  await until(() => probesOf(second.get(CircuitBreakerRegistry)) === 2);
  await second.close();
  expect(probesOf(closed)).toBe(1);
});

it('does not keep the process alive', async () => {
  const args = [bundled('test/live-rules/idle.ts'), fileWith(withProbes(1))];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });
  expect(stdout).toContain('true');
}, 60_000);
