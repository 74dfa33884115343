import { chainOf, grpcCodeOf, hasStack, httpStatusOf, nameOf, type ErrorFields } from './error-fields.js';
import { grpcNameOf } from './families/grpc.js';

/** What may be shown of a failure in a snapshot or a log line. */
export interface FailureDescription {
  /** The name of the error that was thrown. */
  name?: string;
  /** The code nearest to the root cause, such as `ECONNREFUSED`, `57P01` or `UNAVAILABLE`. */
  code?: string;
  /** The HTTP error status nearest to the root cause. */
  status?: number;
}

/** One short word, which cannot be a message, a URL or an address. */
const IDENTIFIER = /^[\w-]{1,64}$/;

/** `failure` is a thrown error or a failing value. Never throws. */
export function describeFailure(failure: unknown): FailureDescription {
  const description: FailureDescription = {};
  try {
    const chain = chainOf(failure);
    // The `name` of a value that is no error is the user's data.
    const name = hasStack(failure) ? nameOf(chain[0]!) : undefined;
    if (isIdentifier(name)) description.name = name;
    for (const link of chain) {
      const code = codeOf(link);
      if (isIdentifier(code)) description.code = code;
      const status = httpStatusOf(link);
      if (status !== undefined && status >= 400) description.status = status;
    }
  } catch {
    // A getter that throws ends the description.
  }
  return description;
}

function codeOf(error: ErrorFields): unknown {
  const grpcCode = grpcCodeOf(error);
  if (grpcCode !== undefined) return grpcNameOf(grpcCode);
  const code = error.originalCode ?? error.code ?? error.errorCode;
  // A DOMException's number only repeats its name.
  return typeof code === 'number' && error.constructor?.name !== 'DOMException' ? String(code) : code;
}

function isIdentifier(value: unknown): value is string {
  return typeof value === 'string' && IDENTIFIER.test(value);
}
