import { chunk } from 'es-toolkit';
import type { z } from 'zod';
import {
  countsSchema,
  headerSchema,
  overrideEntrySchema,
  verdictSchema,
  type Counts,
  type Header,
  type OverrideEntry,
  type RawReply,
  type Verdict,
} from './protocol.js';

/** The script's reply, without the values in it that were malformed. */
export interface Reply {
  readonly header: Header;
  readonly verdicts: { verdict: Verdict; pooledCounts: Counts[] | undefined }[];
  readonly entries: OverrideEntry[];
  /** The number of values that were left out, here or by the script. */
  readonly malformed: number;
}

export function parseReply([headerText, verdictTexts, overrides, resets]: RawReply): Reply {
  const header = headerSchema.parse(JSON.parse(headerText));
  let { malformed } = header;
  const keepValid = <T>(schema: z.ZodType<T>, values: readonly unknown[]): T[] => {
    const kept = values.flatMap((value) => schema.safeParse(value).data ?? []) as T[];
    malformed += values.length - kept.length;
    return kept;
  };

  const verdicts = keepValid(
    verdictSchema,
    verdictTexts.map((text) => JSON.parse(text)),
  ).map((verdict) => ({
    verdict,
    pooledCounts: verdict.pooledCounts && keepValid(countsSchema, verdict.pooledCounts),
  }));
  const entries = keepValid(overrideEntrySchema, [
    ...chunk(overrides, 2).map(([id, text]) => {
      const [, action, at] = /^(forced-\w+) (\d{1,14})$/.exec(text!) ?? [];
      return { id, action, at: Number(at) };
    }),
    ...chunk(resets, 2).map(([id, at]) => ({ id, action: 'reset', at: Number(/^\d{1,14}$/.exec(at!)) })),
  ]);
  return { header, verdicts, entries, malformed };
}
