// The JSON Schema of a rules file, made from the validator. `npm run schema` writes it to rules.schema.json.
import { writeFileSync } from 'node:fs';
import { z } from 'zod';
import { SPARE_KEYS } from '../libs/circuit-breaker/src/file/document.js';
import { fileBreakerSchema, rulesSchema } from '../libs/circuit-breaker/src/config/schema.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** A function or a class, which no file can hold, comes out as a schema with no type. */
function needsCode(schema: JsonSchema): boolean {
  if (schema.type === 'array') return needsCode(schema.items as JsonSchema);
  return ['type', 'anyOf', '$ref', 'allOf', 'const', 'enum'].every((keyword) => !(keyword in schema));
}

function dropOptionsThatNeedCode(_key: string, value: unknown): unknown {
  const { properties } = Object(value) as { properties?: Record<string, JsonSchema> };
  if (properties === undefined) return value;
  const kept = Object.entries(properties).filter(([, schema]) => !needsCode(schema));
  return { ...(value as object), properties: Object.fromEntries(kept) };
}

export function rulesJsonSchema(): string {
  // With an id, a breaker's options stand once, and `defaults` and `breakers` refer to them.
  z.globalRegistry.add(fileBreakerSchema, { id: 'breaker' });
  const { $schema, ...generated } = z.toJSONSchema(rulesSchema, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });
  const schema = {
    $schema,
    title: 'nestjs-firebreak rules',
    ...generated,
    patternProperties: { [SPARE_KEYS.source]: { description: 'Holds no rules: use it for anchors.' } },
  };
  return `${JSON.stringify(schema, dropOptionsThatNeedCode, 2)}\n`;
}

if (process.argv.includes('--write')) writeFileSync('rules.schema.json', rulesJsonSchema());
