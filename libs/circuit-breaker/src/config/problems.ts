import type { z } from 'zod';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';

/** One mistake in a user's options. */
export interface Problem {
  /** Where it is in the input, so that a rules file can name the line. */
  readonly path: readonly PropertyKey[];
  /** A whole sentence that names the owner, the option and the value. */
  readonly text: string;
}

/** Collects mistakes, so that a user sees all of them at once. */
export class Problems {
  readonly found: Problem[] = [];

  add(text: string, path: readonly PropertyKey[] = []): void {
    this.found.push({ path, text });
  }

  /** The validated input, or `undefined` after noting what is wrong. `at` is the input's own path. */
  parse<T>(schema: z.ZodType<T>, input: unknown, owner: string, at: readonly PropertyKey[] = []): T | undefined {
    const result = schema.safeParse(input);
    if (result.success) return result.data;
    for (const { path, message } of result.error.issues.flatMap((issue) => explain(issue, []))) {
      const value = path.reduce<unknown>((parent, key) => (parent as Record<PropertyKey, unknown>)?.[key], input);
      const option = path.map((key) => (/^\w+$/.test(String(key)) ? String(key) : show(key))).join('.') || 'options';
      this.add(`${owner}: ${option} is ${show(value)}: ${message}${/[.?]$/.test(message) ? '' : '.'}`, [
        ...at,
        ...path,
      ]);
    }
    return undefined;
  }

  /** Like `parse`, but the sound options survive a faulty one, so that conflicts among them are found in the same run. */
  parseEach<Schema extends z.ZodObject>(
    schema: Schema,
    input: unknown,
    owner: string,
    at: readonly PropertyKey[] = [],
  ): Partial<z.output<Schema>> {
    const parsed = this.parse(schema, input, owner, at);
    if (parsed !== undefined) return parsed as z.output<Schema>;
    const each = Object.keys(schema.shape)
      .filter((name) => name in Object(input))
      .map((name) => schema.safeParse({ [name]: Object(input)[name] }).data);
    return Object.assign({}, ...each);
  }

  throwIfAny(): void {
    if (this.found.length > 0) throw new CircuitBreakerSetupError(this.found.map(({ text }) => text));
  }
}

/** The validated input. Throws a setup error with every mistake in it. */
export function parseOrThrow<T>(schema: z.ZodType<T>, input: unknown, owner: string): T {
  const problems = new Problems();
  const parsed = problems.parse(schema, input, owner);
  problems.throwIfAny();
  return parsed as T;
}

export function breakerLabel(name: string): string {
  return `Breaker ${show(name)}`;
}

interface Finding {
  path: PropertyKey[];
  message: string;
}

/** Of an option's several forms, reports on the one that the user was evidently writing. */
function explain(issue: z.core.$ZodIssue, parent: PropertyKey[]): Finding[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const messages = issue.message.split('\n');
    return issue.keys.map((key, index) => ({ path: [...path, key], message: messages[index] ?? 'unknown option' }));
  }
  const meant = issue.code === 'invalid_union' ? issue.errors.find((form) => form.some(fitsItsForm)) : undefined;
  return meant?.flatMap((inner) => explain(inner, path)) ?? [{ path, message: issue.message }];
}

function fitsItsForm(issue: z.core.$ZodIssue): boolean {
  return issue.path.length > 0 || ['custom', 'unrecognized_keys', 'too_small', 'too_big'].includes(issue.code);
}
