import { z } from 'zod';
import { adviceOn, FOREIGN_HINTS } from './option-hints.js';
import type { ErrorClass, Outcome, Verdict } from './options.js';
import { atLeast, callback, count, duration, flag, list, no, share, yes, type Validator } from './values.js';

type Group<Shape extends z.ZodRawShape> = z.ZodObject<
  { -readonly [Key in keyof Shape]: z.ZodOptional<Shape[Key]> },
  z.core.$strict
>;

type Hints = ReadonlyMap<string, string>;

/** Options that are all optional, and refuse a misspelt name. `hints` has advice for names that belong elsewhere. */
export function group<Shape extends z.ZodRawShape>(shape: Shape, hints: Hints = new Map()): Group<Shape> {
  const known = Object.keys(shape);
  const error = (issue: z.core.$ZodRawIssue): string =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => adviceOn(key, known, hints)).join('\n')
      : `expected an object with any of: ${known.join(', ')}`;
  return z.strictObject(shape, { error }).partial();
}

/** A group inside a breaker's options, where another library's name for an option may turn up. */
function fields<Shape extends z.ZodRawShape>(shape: Shape): Group<Shape> {
  return group(shape, FOREIGN_HINTS);
}

function either<const Forms extends readonly z.ZodType[]>(forms: Forms, expected: string): z.ZodUnion<Forms> {
  return z.union(forms, { error: `expected ${expected}` });
}

const MILLION = 1_000_000;
const wait = duration({ allowZero: true });
const limit = either([duration(), no], "a duration above zero such as '2s', or false for no limit");
const jitter = either([share({ allowZero: true }), yes, no], "a share such as '20%', true or false");
const on = yes.transform(() => ({}));

const retry = fields({
  attempts: count(1, 1000),
  delay: wait,
  maxDelay: wait,
  factor: atLeast(1),
  jitter,
  budget: either([share({ allowZero: true }), no], "a share such as '20%', or false for no limit"),
  when: callback<(error: unknown) => boolean>(),
});

const trip = fields({
  consecutiveFailures: count(1, MILLION),
  failureCount: count(1, MILLION),
  failureRate: share(),
  slowCallRate: share(),
  slowCallDuration: duration(),
  averageLatency: duration(),
});

const callShape = {
  timeout: limit.describe('Limit on each attempt. false: none. Default: 10s for work that can be stopped.'),
  deadline: limit.describe('Limit on the whole call, with its retries and queueing. Default: none.'),
  idleTimeout: limit.describe('Longest wait between two values of a stream. Default: none.'),
  waitWhileOpen: either([wait, no], "a duration such as '5m', or false").describe(
    'How long a call waits to be admitted before it is refused. Default: off.',
  ),
  retry: either([retry, on as Validator<z.output<typeof retry>>, no], '{ attempts: 3 }, true or false').describe(
    'Repeats a failed call. attempts includes the first. Default: off.',
  ),
  idempotent: flag.describe('false: the call is never repeated.'),
  detached: flag.describe('The deadline or disconnect of a call around it does not end it. Default: false.'),
  hedge: either([fields({ after: duration(), attempts: count(2, 10) }), no], "{ after: '200ms' } or false").describe(
    'Races another attempt against a slow one. Default: off.',
  ),
  classify: callback<(outcome: Outcome) => Verdict | undefined>(),
  ignoreErrors: z.array(
    z.custom<ErrorClass>((type) => typeof type === 'function' && 'prototype' in type, 'expected an error class'),
    'expected a list of error classes',
  ),
};

/** Up to here, a bare number for a window is far more likely to be calls or seconds than milliseconds. */
const LONGEST_DOUBTFUL_WINDOW_MS = 100;

/** A window's duration. `alternatives` are the other ways to write what a small bare number may mean. */
function windowDuration(alternatives: (number: number) => string): Validator<number> {
  const advice = (ms: number): string =>
    `that is ${ms} ms, which holds too few calls to judge by. Write ${alternatives(ms)}, or '${ms}ms' if you mean it`;
  return duration({ checkBare: (ms) => (ms <= LONGEST_DOUBTFUL_WINDOW_MS ? advice(ms) : undefined) });
}

function windowOption(span: Validator<number>): Validator<number | { calls?: number }> {
  return either([span, fields({ calls: count(1, 100_000) })], "a duration such as '30s', or { calls: 100 }").describe(
    'What the rules look at. Default: 10s, stretched to hold minimumCalls.',
  );
}

function throttleOption(span: Validator<number>): Validator<false | { k?: number; window?: number }> {
  return either([fields({ k: atLeast(1), window: span }), on, no], '{ k, window }, true or false').describe(
    'Refuses a share of calls as the dependency accepts fewer. Default: off.',
  );
}

const breakerShape = {
  ...callShape,
  trip: either([trip, no], "rules such as { failureRate: '50%' }, or false").describe(
    'Rules that open the circuit. false: never. Default: self-tuning.',
  ),
  window: windowOption(windowDuration((number) => `{ calls: ${number} }, '${number}s'`)),
  minimumCalls: count(0, MILLION).describe('With fewer calls, rates and averages decide nothing. Default: 10.'),
  minimumCallsPerSecond: atLeast(0).describe('With less traffic, rates and averages decide nothing. Default: none.'),
  sustainFor: wait.describe('How long a rule must stay breached before it opens the circuit. Default: 0.'),
  openFor: either(
    [duration(), fields({ initial: duration(), max: duration(), factor: atLeast(1), jitter })],
    "a duration such as '10s', or { initial, max, factor, jitter }",
  ).describe('How long the circuit stays open before a probe. Default: self-tuning.'),
  probes: count(1, 1000).describe('Trial calls in half-open. All must succeed. Default: 1.'),
  recovery: either(
    [
      z.enum(['adaptive', 'immediate']),
      fields({ steps: list(share(), 100, "expected shares such as ['10%', '50%']"), stepFor: duration() }),
    ],
    "'adaptive', 'immediate' or { steps, stepFor }",
  ).describe('How traffic returns after the probes. Default: adaptive.'),
  throttle: throttleOption(windowDuration((number) => `'${number}s'`)),
  bulkhead: either(
    [fields({ maxConcurrent: count(1, MILLION), maxQueued: count(0, MILLION), queueTimeout: limit, perKey: flag }), no],
    '{ maxConcurrent: 10 } or false',
  ).describe('Limits calls at once. Default: off.'),
  rateLimit: either(
    [fields({ limit: count(1, MILLION), per: duration(), maxWait: wait, perKey: flag }), no],
    "{ limit: 100, per: '1s' } or false",
  ).describe('Limits calls over time. Default: off.'),
  targets: list(
    z.string('expected text, such as a URL').trim().min(1, 'a target cannot be empty'),
    10_000,
    'expected a list of targets, such as URLs',
  ).describe('Instances of one dependency. Makes the breaker a pool.'),
  strategy: z
    .enum(['rotate', 'ordered'], "expected 'rotate' or 'ordered'")
    .describe("A pool's choice of target. ordered: the first that admits the call. Default: rotate."),
  maxKeys: count(1, 10 * MILLION).describe('Most per-key circuits kept. Default: 10000.'),
  critical: flag.describe('Health is down while this breaker refuses every call. Default: false.'),
  observeOnly: flag.describe('A trial: refuses nothing, and counts what enforcing would do. Default: false.'),
};

const FALLBACK_HINT = [
  'fallback',
  'use @Fallback() on the method, or pass it to execute(), observe() or wrap()',
] as const;

export const BREAKER_HINTS: Hints = new Map<string, string>([
  ...Object.keys(trip.shape).map((rule) => [rule, `unknown option. Did you mean "trip.${rule}"?`] as const),
  ['key', 'it belongs to a call, so set it on the decorator or the interceptor, or use forKey()'],
  FALLBACK_HINT,
  ...FOREIGN_HINTS,
]);
export const CALL_HINTS: Hints = new Map<string, string>([
  ...Object.keys(breakerShape).map(
    (name) => [name, 'it applies to the whole breaker, so set it where that is defined'] as const,
  ),
  FALLBACK_HINT,
  ...FOREIGN_HINTS,
]);

export const breakerSchema = group(breakerShape, BREAKER_HINTS);
/** The file format allows any duration for a window, and a file that once loaded must always load. */
export const fileBreakerSchema = group(
  { ...breakerShape, window: windowOption(duration()), throttle: throttleOption(duration()) },
  BREAKER_HINTS,
);
export const callSchema = group(callShape, CALL_HINTS);

export const nameSchema = z
  .string('a name is text')
  .max(200, 'a name has at most 200 characters')
  .refine((name) => name.trim() !== '', 'a name cannot be empty');

/** `payments:` with nothing after it is YAML for a breaker on defaults. */
const breakerEntry = fileBreakerSchema.nullish();

export const rulesSchema = group({
  defaults: breakerEntry.describe('Inherited by every breaker.'),
  breakers: z
    .record(nameSchema, breakerEntry, 'expected an object of breakers by name')
    .nullable()
    .describe('Breakers by name.'),
});

/** Validated options from one place, before they are merged with the others. */
export type Layer = z.output<typeof breakerSchema>;
