import { BadRequestException } from '@nestjs/common';
import { z } from 'zod';
import { Problems } from '../config/problems.js';
import { group } from '../config/schema.js';
import { count } from '../config/values.js';
import { urlOf, type HttpRequest } from './http.js';

const name = z.string().min(1, 'expected a name');

export const viewQuery = group({
  search: z.string(),
  limit: count(1, 1000),
  breaker: name,
  circuit: z.string(),
  page: count(1, 1_000_000),
});
export type ViewQuery = z.output<typeof viewQuery>;

// Strict, because a misspelt or empty `key` would otherwise force the whole breaker.
export const controlQuery = group({
  breaker: name,
  key: name,
  target: name,
  instance: name,
  reach: z.literal('fleet', "expected 'fleet'"),
}).refine(({ breaker }) => breaker !== undefined, { path: ['breaker'], error: "expected a breaker's name" });
export type ControlQuery = z.output<typeof controlQuery>;

/** The request's validated query. Answers 400 with every mistake in it. */
export function queryOf<Query>(request: HttpRequest, schema: z.ZodType<Query>): Query {
  const problems = new Problems();
  const { searchParams } = urlOf(request);
  const input = Object.fromEntries(searchParams);
  if (Object.keys(input).length < searchParams.size) problems.add('Query: a parameter is given more than once.');
  const query = problems.parse(schema, input, 'Query');
  if (problems.found.length > 0) throw new BadRequestException(problems.found.map(({ text }) => text).join(' '));
  return query!;
}
