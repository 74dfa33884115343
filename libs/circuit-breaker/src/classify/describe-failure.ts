import { chainOf, httpStatusOf } from './error-fields.js';

/** What kind of failure it was, with none of its text. */
export interface FailureDescription {
  name?: string;
  code?: string;
  status?: number;
}

export function describeFailure(failure: unknown): FailureDescription {
  try {
    const chain = chainOf(failure);
    const text = (value: unknown): string | undefined => (typeof value === 'string' ? value.slice(0, 64) : undefined);
    const fields = {
      name: text(chain[0]?.name),
      code: chain.map(({ code }) => text(code)).findLast((code) => code !== undefined),
      status: chain.map(httpStatusOf).find((status) => status !== undefined),
    };
    return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  } catch {
    return {};
  }
}
