import { describe, expect, it } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { attempt } from 'es-toolkit';
import { CircuitBreakerRegistry, CircuitBreakerSetupError } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';
import { fileWith, following, load, optionsIn, scratchFolder } from '../support/rules-files.js';

const CLEAN = 'defaults:\n  timeout: 3s\nbreakers:\n  café:\n    probes: 2\n    critical: true\n';
const JSON_TEXT =
  '{\n\t"defaults": { "timeout": "3s" },\n\t"breakers": { "café": { "probes": 2, "critical": true } }\n}';
const READ = { café: { timeout: 3000, probes: 2, critical: true } };

describe('a file as people save it reads like a clean one', () => {
  it.each([
    ['clean', CLEAN],
    ['with a BOM and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    ['with CR', CLEAN.replaceAll('\n', '\r')],
    ['in UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
    ['in big-endian UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le').swap16()],
    ['with a comment in Latin-1', Buffer.concat([Buffer.from('# déjà vu\n', 'latin1'), Buffer.from(CLEAN)])],
    ['with no-break spaces', CLEAN.replaceAll(' ', '\u00a0')],
    ['with quoted values', CLEAN.replace('2', '"2"').replace('true', "'yes'")],
    ['with no final line break', CLEAN.trimEnd()],
    ['between document marks', `%YAML 1.1\n---\n${CLEAN}...\n`],
    ['with a stray mark at the end', `${CLEAN}---\n`],
    ...['anchors', 'x-shared', '.shared', 'templates'].map((key) => [
      `with anchors under ${key}`,
      `${key}:\n  a: &a { probes: 2, timeout: 3s }\n  b: &b { probes: 9, critical: false }\n` +
        'breakers:\n  café:\n    critical: true\n    <<: [*a, *b]\n',
    ]),
    [
      'with an anchor on defaults',
      'defaults: &d { timeout: 3s }\nbreakers:\n  café: { <<: *d, probes: 2, critical: on }',
    ],
  ])('YAML %s', (_, content) => expect(load(content)).toEqual(READ));

  it.each([
    ['indented with tabs', JSON_TEXT],
    ['on one line', JSON.stringify(JSON.parse(JSON_TEXT))],
    ['with a BOM and CRLF', `\uFEFF${JSON_TEXT.replaceAll('\n', '\r\n')}`],
    ['with $schema', JSON_TEXT.replace('{', '{ "$schema": "https://example.com//rules.schema.json",')],
    ['with comments and a trailing comma', `// it's\n${JSON_TEXT.replace('true', 'true, /* "a":\n1 */ // b\n')}`],
  ])('JSON %s', (_, content) => expect(load(content, 'rules.json')).toEqual(READ));
});

it('keeps a name that looks like a number or a built-in as it is written', () => {
  const names = ['007', '1.10', 'null', 'true', '__proto__', 'constructor'];
  const { registry } = following(fileWith(`breakers:\n${names.map((name) => `  ${name}:\n`).join('')}`));
  expect(registry.list().map(({ name }) => name)).toEqual(names);
});

it('lets a thousand breakers share an anchor', () => {
  const entries = Array.from({ length: 1000 }, (_, index) => `  b${index}: { <<: *base }\n`);
  const read = load(`x-base: &base { retry: { attempts: 2 } }\nbreakers:\n${entries.join('')}`);
  expect(Object.values(read)).toEqual(Array(1000).fill({ retry: { attempts: 2 } }));
});

it('takes a file URL, and refuses what is no path', () => {
  const registry = new CircuitBreakerRegistry({ rules: rulesFile(pathToFileURL(fileWith(CLEAN))) });
  void registry.close();
  expect(optionsIn(registry)).toEqual(READ);
  expect(() => rulesFile(undefined)).toThrow('path is undefined: expected the path of a YAML or JSON file');
  expect(() => rulesFile('a.yaml', { settleFor: 'soon' })).toThrow('settleFor is "soon"');
});

it('beats the module at each level, field by field', () => {
  const path = fileWith('defaults: { timeout: 2s, probes: 2 }\nbreakers:\n  a: { retry: { attempts: 5 } }\n');
  const breakers = { a: { probes: 3, retry: { attempts: 2, delay: 7 } } };
  const { registry } = following(path, { defaults: { timeout: '1s' }, breakers });
  expect(optionsIn(registry)).toEqual({ a: { timeout: 2000, probes: 3, retry: { attempts: 5, delay: 7 } } });
});

it('opens a file that was written for the first release', () => {
  const inherited = { timeout: 3000, maxKeys: 5000 };
  expect(load(readFileSync('test/live-rules/first-release.yaml'))).toEqual({
    plain: inherited,
    payments: {
      ...inherited,
      timeout: 5000,
      deadline: 20_000,
      critical: true,
      idempotent: false,
      trip: {
        consecutiveFailures: 5,
        failureCount: 40,
        failureRate: 0.5,
        slowCallRate: 0.8,
        slowCallDuration: 2000,
        averageLatency: 1500,
      },
      window: 30_000,
      minimumCalls: 20,
      minimumCallsPerSecond: 0.5,
      sustainFor: 1000,
      openFor: { initial: 2000, max: 60_000, factor: 2, jitter: 0.1 },
      probes: 3,
      recovery: { steps: [0.1, 0.5], stepFor: 5000 },
      retry: { attempts: 3, delay: 50, maxDelay: 2000, factor: 1.5, jitter: false, budget: 0.2 },
      bulkhead: { maxConcurrent: 10, maxQueued: 20, queueTimeout: 1000 },
      rateLimit: { limit: 100, per: 1000, maxWait: 250 },
    },
    search: {
      ...inherited,
      observeOnly: true,
      trip: false,
      window: { calls: 100 },
      openFor: 10_000,
      recovery: 'immediate',
      hedge: { after: 200, attempts: 2 },
      throttle: { k: 2, window: 120_000 },
      targets: ['http://search-1.internal:9200', 'http://search-2.internal:9200'],
    },
  });
});

describe('a faulty file fails the boot, with its line and cause', () => {
  const bomb = (use) =>
    `x-0: &a0 { k: v }\n${Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &a${n + 1} ${use(`*a${n}`)}\n`).join('')}`;

  it.each([
    ['empty', '', /yaml: the file is empty/],
    ['only comments', '# later\n---\n', /yaml: the file is empty/],
    ['only anchors', 'x-base: &base { probes: 2 }\n', /yaml: the file is empty/],
    ['a list', '- a\n', /yaml: Rules: .*expected an object/],
    [
      'a bad value',
      'breakers:\n  a:\n    trip:\n      failureRate: 50\n',
      /yaml:4: Breaker "a": trip.failureRate is 50/,
    ],
    ['a missing value', 'breakers:\n  a:\n    timeout:\n', /yaml:3: .*timeout is null/],
    ['a bad list item', 'defaults:\n  recovery:\n    steps:\n      - 10%\n      - x\n', /yaml:5: /],
    ['a misspelt option', 'breakers:\n  a:\n\n    timout: 1s\n', /yaml:4: .*Did you mean "timeout"/],
    ['a misspelt section', '#\ndefault: &d { probes: 2 }\nbreakers: { a: *d }', /yaml:2: .*Did you mean "defaults"/],
    ['a breaker that lost its indent', 'breakers:\n  a:\nb: &b { probes: 2 }\n', /yaml:3: .*unknown option/],
    ['a bad value in an anchor', 'x-a: &a\n  probes: 0\nbreakers:\n  a:\n    <<: *a\n', /yaml:2: .*probes is 0/],
    ['a key written twice', 'breakers:\n  a:\n  b:\n  a:\n', /yaml:4: "a" is written twice/],
    ['a tab', 'breakers:\n\ta:\n', /yaml:2: cannot read "a:": Tabs/],
    ['a Markdown fence', '```yaml\nbreakers:\n```\n', /yaml:1: cannot read "```yaml"/],
    ['an unknown tag', 'defaults:\n  timeout: !env 5\n', /yaml:2: .*Unresolved tag/],
    ['two documents', 'defaults: {}\n---\nbreakers: {}\n', /yaml:2: a second document/],
    ['an unknown alias', 'breakers:\n  a: *b\n', /yaml:2: the alias "\*b" has no anchor/],
    ['an alias in itself', 'breakers: &b\n  a: *b\n', /yaml:2: .*inside its own anchor/],
    ['a merge of text', 'defaults:\n  <<: base\n', /yaml:2: "<<" takes a mapping/],
    ['an alias bomb', bomb((alias) => `[${alias}, ${alias}]`), /yaml:\d+: aliases expand the file too far/],
    ['a merge bomb', bomb((alias) => `{ <<: [${alias}, ${alias}] }`), /yaml:\d+: aliases expand the file too far/],
    ['a name in Latin-1', Buffer.from(CLEAN, 'latin1'), /yaml:4: .*is not UTF-8/],
    ['endless nesting', '['.repeat(20_000), /yaml:1: the file nests/],
    ['endless separators', `[${','.repeat(250_001)}]`, /yaml:1: the file has over 250,000 separators/],
    ['a stray bracket', '# rules\n]]]\n', /yaml:2: cannot read "]]]"/],
    ['endless mistakes', Array.from({ length: 150 }, (_, n) => `k${n}:\n`).join(''), /yaml:100: .*\n- And 50 more\.$/],
    ['a conflict', 'breakers:\n  a:\n    window: { calls: 5 }\n    minimumCalls: 9\n', /yaml:4: .*can never hold/],
    ['a conflict in defaults', 'breakers:\n  a:\ndefaults:\n  hedge: { after: 1m }\n', /yaml:4: .*hedge.after/],
  ])('%s', (_, content, message) => {
    const [error] = attempt(() => load(content));
    expect(error).toBeInstanceOf(CircuitBreakerSetupError);
    expect(error.message).toMatch(message);
  });

  it('also for a conflict with the module, but not for one that is the module’s alone', () => {
    const breakers = { a: { hedge: { after: '2s' } }, b: { minimumCalls: 9, window: { calls: 5 } } };
    const boot = () => following(fileWith('breakers:\n  a:\n    probes: 2\n    timeout: 1s\n'), { breakers });
    expect(boot).toThrow(/yaml:4: Breaker "a": hedge.after/);
    expect(boot).toThrow(/\n- Breaker "b": minimumCalls/);
  });

  it('wherever a JSON file is cut', () => {
    for (let length = 0; length < JSON_TEXT.length; length++) {
      expect(() => load(JSON_TEXT.slice(0, length), 'rules.json')).toThrow(/rules.json(:\d)?: /);
    }
  });

  it('without showing the login of a target', () => {
    for (const content of [
      'defaults:\n  targets: ["http://me:secret@a" x]\n',
      'defaults:\n  target: http://me:secret@a\n',
    ]) {
      expect(() => load(content)).toThrow(/^(?!.*secret).*yaml:2: /s);
    }
  });

  it('when it is missing, a folder or over 1 MB', () => {
    expect(() => following(join(scratchFolder(), 'gone.yaml'))).toThrow('gone.yaml: there is no such rules file');
    expect(() => following(scratchFolder())).toThrow('this is a folder');
    const largest = '{}\n#'.padEnd(1024 * 1024, '-');
    expect(load(largest)).toEqual({});
    expect(() => load(`${largest}-`)).toThrow('at most 1 MB');
  });
});
