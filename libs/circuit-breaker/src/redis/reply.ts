import type { z } from 'zod';
import {
  countsSchema,
  headSchema,
  orderSchema,
  verdictSchema,
  type Counts,
  type Head,
  type Order,
  type Reply,
  type Verdict,
} from './protocol.js';

/** A reply, without whatever in it was malformed. */
export interface News {
  readonly head: Head;
  readonly verdicts: { verdict: Verdict; pool: Counts[] | undefined }[];
  readonly orders: Order[];
  readonly malformed: number;
}

export function readReply([headText, verdictTexts, overrides, resets]: Reply): News {
  const head = headSchema.parse(JSON.parse(headText));
  let { malformed } = head;
  const valid = <T>(schema: z.ZodType<T>, values: readonly unknown[]): T[] => {
    const kept = values.flatMap((value) => schema.safeParse(value).data ?? []) as T[];
    malformed += values.length - kept.length;
    return kept;
  };

  const verdicts = valid(
    verdictSchema,
    verdictTexts.map((text) => JSON.parse(text)),
  ).map((verdict) => ({ verdict, pool: verdict.pool && valid(countsSchema, verdict.pool) }));
  const orders = valid(orderSchema, [
    ...pairs(overrides).map(([id, text]) => {
      const [, action, at] = /^(forced-\w+) (\d{1,14})$/.exec(text) ?? [];
      return { id, action, at: Number(at) };
    }),
    ...pairs(resets).map(([id, at]) => ({ id, action: 'reset', at: Number(/^\d{1,14}$/.exec(at)) })),
  ]);
  return { head, verdicts, orders, malformed };
}

function pairs(flat: readonly string[]): [string, string][] {
  return Array.from({ length: flat.length / 2 }, (_, index) => [flat[2 * index]!, flat[2 * index + 1]!]);
}
