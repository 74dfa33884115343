import { z } from 'zod';
import { breakerLabel, type Problems } from './problems.js';
import { breakerSchema, group, nameSchema, type Layer } from './schema.js';

/** `defaults` and `breakers` from one place, validated. */
export interface RuleLayers {
  readonly defaults: Layer;
  readonly breakers: ReadonlyMap<string, Layer>;
}

export const NO_RULES: RuleLayers = { defaults: {}, breakers: new Map() };

// Each part is then parsed alone, so that a message can name its breaker.
const outline = group({
  defaults: z.unknown(),
  breakers: z
    .custom<object>(
      (value) => typeof value === 'object' && Object.prototype.toString.call(value) === '[object Object]',
      'expected an object of breakers by name',
    )
    .nullable(),
});

/** A faulty breaker is noted in `problems` and keeps its name, so that its users are not reported as well. */
export function parseRules(input: unknown, owner: string, problems: Problems, schema = breakerSchema): RuleLayers {
  problems.parse(outline, input, owner);
  const { defaults, breakers } = Object(input) as { defaults?: unknown; breakers?: unknown };
  const entries = outline.shape.breakers.safeParse(breakers).data ?? {};
  return {
    defaults: problems.parseEach(schema, defaults ?? {}, 'Defaults', ['defaults']),
    breakers: new Map(
      Object.entries(entries).map(([name, options]) => [name, parseBreaker(name, options, problems, schema)]),
    ),
  };
}

export function parseBreaker(name: string, options: unknown, problems: Problems, schema = breakerSchema): Layer {
  const at = ['breakers', name];
  const nameIssue = nameSchema.safeParse(name).error?.issues[0];
  if (nameIssue !== undefined) problems.add(`${breakerLabel(name)}: ${nameIssue.message}.`, at);
  return problems.parseEach(schema, options ?? {}, breakerLabel(name), at);
}
