import { expect, it } from '@jest/globals';
import { Ajv } from 'ajv';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { rulesJsonSchema } from '../../scripts/rules-schema.js';
import { load } from '../support/rules-files.js';

const shipped = readFileSync('rules.schema.json', 'utf8');
const isValid = new Ajv({ allowUnionTypes: true, strictTypes: false }).compile(JSON.parse(shipped));

it('is current: `npm run schema` rewrites it', () => {
  expect(shipped).toBe(rulesJsonSchema());
});

it.each([
  readFileSync('test/live-rules/first-release.yaml', 'utf8'),
  '{}',
  '{ "$schema": "./rules.schema.json", "breakers": { "a": null } }',
  'defaults: { timeout: "250", probes: "2", critical: "yes", retry: true, throttle: off, targets: "a,b" }',
])('accepts what the library accepts: %#', (text) => {
  expect(() => load(text)).not.toThrow();
  expect(isValid(parse(text, { merge: true }))).toBe(true);
});

it.each([
  'braekers: {}',
  'breakers: [a]',
  'breakers: { a: { timout: 1s } }',
  'defaults: { timeout: soon }',
  'defaults: { timeout: -1 }',
  'defaults: { trip: { failureRate: 50 } }',
  'defaults: { probes: 1.5 }',
  'defaults: { recovery: fast }',
  'defaults: { targets: [] }',
  'defaults: { classify: x }',
  'defaults: { ignoreErrors: [x] }',
  'defaults: { retry: { when: x } }',
])('refuses what the library refuses: %s', (text) => {
  expect(() => load(text)).toThrow('rules.yaml:1: ');
  expect(isValid(parse(text))).toBe(false);
});
