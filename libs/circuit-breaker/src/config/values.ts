// Validators for single values. Each accepts the text that an environment variable or a quoted YAML value holds.
// `meta` repeats its range for the JSON Schema, whose generator cannot see into a transform.
import ms from 'ms';
import { z } from 'zod';

/** The longest delay that Node's timers hold: about 24.8 days. */
const LONGEST_MS = 2 ** 31 - 1;

export type Validator<T> = z.ZodType<T, unknown>;

/** `read` returns the value, or the text of what is wrong with it. */
function scalar<T extends number | boolean>(
  input: z.ZodType<number | boolean | string>,
  read: (value: number | boolean | string) => T | string,
): Validator<T> {
  return input.transform((value, context) => {
    const result = read(typeof value === 'string' ? value.trim() : value);
    if (typeof result !== 'string') return result;
    context.issues.push({ code: 'custom', message: result, input: value });
    return z.NEVER;
  });
}

function numberOrText(error: string): z.ZodType<number | string> {
  return z.union([z.number(), z.string()], { error });
}

function from(allowZero: boolean): object {
  return allowZero ? { minimum: 0 } : { exclusiveMinimum: 0 };
}

function toNumber(value: unknown): number {
  return value === '' ? NaN : Number(value);
}

/** `checkBare` may object to a number that has no unit. */
export function duration({
  allowZero = false,
  checkBare = (_ms: number): string | undefined => undefined,
} = {}): Validator<number> {
  const expected = "expected milliseconds, or text such as '250ms' or '2s'";
  return scalar(numberOrText(expected), (value) => {
    const millis = typeof value === 'string' && value !== '' ? ms(value as ms.StringValue) : toNumber(value);
    if (!Number.isFinite(millis)) return expected;
    if (millis < 0) return 'a duration cannot be negative';
    if (millis === 0 && !allowZero) return 'expected a duration above zero';
    if (millis > LONGEST_MS) return `timers hold at most ${LONGEST_MS} ms (about 24 days)`;
    return (toNumber(value) === millis ? checkBare(millis) : undefined) ?? millis;
  }).meta({ ...from(allowZero), maximum: LONGEST_MS, pattern: '^\\s*\\d*\\.?\\d+\\s*([mMsShHdDwW][A-Za-z]*)?\\s*$' });
}

export function share({ allowZero = false } = {}): Validator<number> {
  const expected = "expected a share such as 0.5 or '50%'";
  return scalar(numberOrText(expected), (value) => {
    const percent = typeof value === 'string' && value.endsWith('%');
    // Shifting the exponent keeps '7%' equal to 7 / 100 and '0.7%' to 7 / 1000, which a division would not.
    const fraction = percent ? Number(`${value.slice(0, -1).trim()}e-2`) : toNumber(value);
    if (!Number.isFinite(fraction)) return expected;
    if (!percent && fraction > 1 && fraction <= 100) {
      return `a share is at most 1: write ${Number(`${fraction}e-2`)} or '${fraction}%'`;
    }
    if (fraction < 0 || fraction > 1 || (fraction === 0 && !allowZero)) {
      return `expected a share ${allowZero ? 'from 0' : 'above 0 and'} up to 1, such as 0.5 or '50%'`;
    }
    return fraction;
  }).meta({ ...from(allowZero), maximum: 1, pattern: '^\\s*(\\d*\\.?\\d+\\s*%|0?\\.\\d+|[01](\\.0+)?)\\s*$' });
}

export function count(least: number, most: number): Validator<number> {
  const expected = `expected a whole number from ${least} to ${most.toLocaleString('en-US')}`;
  return scalar(numberOrText(expected), (value) => {
    const number = toNumber(value);
    return Number.isInteger(number) && number >= least && number <= most ? number : expected;
  }).meta({ minimum: least, maximum: most, multipleOf: 1, pattern: '^\\s*\\d+\\s*$' });
}

export function atLeast(least: number): Validator<number> {
  const expected = `expected a number of at least ${least}`;
  return scalar(numberOrText(expected), (value) => {
    const number = toNumber(value);
    return Number.isFinite(number) && number >= least ? number : expected;
  }).meta({ minimum: least, pattern: '^\\s*\\d*\\.?\\d+\\s*$' });
}

const TRUE = /^\s*([Tt]rue|TRUE|[Yy]es|YES|[Oo]n|ON)\s*$/;
const FALSE = /^\s*([Ff]alse|FALSE|[Nn]o|NO|[Oo]ff|OFF)\s*$/;

export const yes: Validator<true> = z.union([z.literal(true), z.string().regex(TRUE)]).transform(() => true as const);
export const no: Validator<false> = z
  .union([z.literal(false), z.string().regex(FALSE)])
  .transform(() => false as const);

export const flag: Validator<boolean> = z.union(
  [yes, no, z.literal([0, 1, '0', '1']).transform((digit) => Number(digit) === 1)],
  { error: 'expected true or false' },
);

/** Comma-separated text, as an environment variable holds a list. */
export function list<T>(item: Validator<T>, most: number, expected: string): Validator<T[]> {
  const items = z.array(item).min(1, 'the list is empty').max(most, `expected at most ${most} entries`);
  const text = z.string().transform((value) => value.split(',').filter((part) => part.trim() !== '') as unknown[]);
  return z.union([items, text.pipe(items)], { error: expected });
}

export function callback<T>(expected = 'expected a function'): Validator<T> {
  return z.custom<T>((value) => typeof value === 'function', expected);
}
