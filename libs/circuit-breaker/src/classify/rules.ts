import { nameOf, type ErrorFields } from './error-fields.js';
import type { Finding } from './finding.js';

/** One row of a family's table: an error whose field is a text that matches the pattern gets this finding. */
export type Rule = readonly [finding: Finding, field: keyof ErrorFields, pattern: RegExp];

/** The finding in the first row that matches. */
export function lookUp(rules: readonly Rule[], error: ErrorFields): Finding | undefined {
  const name = nameOf(error);
  return rules.find(([, field, pattern]) => matches(pattern, field === 'name' ? name : error[field]))?.[0];
}

export function matches(pattern: RegExp, value: unknown): boolean {
  return typeof value === 'string' && pattern.test(value);
}
