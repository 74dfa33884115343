// What a failure says about trying again.
import { chainOf, grpcCodeOf, httpStatusOf, type ErrorFields } from './error-fields.js';

export interface FailureHints {
  /** A connection could not be made. That says nothing of what the work did before it. */
  readonly noConnection: boolean;
  /** How long the dependency asked to be left alone. `Infinity`: it asked not to be retried. */
  readonly retryAfterMs: number | undefined;
  /** It answered 503, or gRPC's equivalent. */
  readonly unavailable: boolean;
}

const NO_HINTS: FailureHints = { noConnection: false, retryAfterMs: undefined, unavailable: false };
const NO_CONNECTION_CODES = new Set<unknown>(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT']);
const GRPC_UNAVAILABLE = 14;
const GRPC_NO_CONNECTION = /^(No connection established|Name resolution failed)/;

/** `failure` is a thrown error or a failing Response. */
export function hintsOf(failure: unknown): FailureHints {
  try {
    const chain = chainOf(failure);
    const remote = chain.findLast((link) => httpStatusOf(link) !== undefined || grpcCodeOf(link) !== undefined);
    return {
      noConnection: chain.some(madeNoConnection),
      retryAfterMs: chain.map(retryAfterOf).find((ms) => ms !== undefined),
      unavailable: remote !== undefined && (httpStatusOf(remote) === 503 || grpcCodeOf(remote) === GRPC_UNAVAILABLE),
    };
  } catch {
    return NO_HINTS;
  }
}

function madeNoConnection(error: ErrorFields): boolean {
  if (grpcCodeOf(error) === GRPC_UNAVAILABLE) return GRPC_NO_CONNECTION.test(String(error.details));
  if (NO_CONNECTION_CODES.has(error.code) || error.syscall === 'connect') return true;
  // Node tries each address of a host, and reports them together.
  const { errors } = error;
  return Array.isArray(errors) && errors.length > 0 && errors.every((each) => each?.syscall === 'connect');
}

function retryAfterOf(error: ErrorFields): number | undefined {
  if (grpcCodeOf(error) !== undefined) {
    const pushback = error.metadata?.get?.('grpc-retry-pushback-ms')[0];
    if (pushback === undefined) return undefined;
    return /^\d+$/.test(String(pushback)) ? Number(pushback) : Infinity;
  }
  // The refusal of a remote breaker, as a microservice client receives it.
  const { retryAfterMs } = error as { retryAfterMs?: unknown };
  if (typeof retryAfterMs === 'number' && retryAfterMs >= 0) return retryAfterMs;

  const headers = (error.response?.headers ?? error.$response?.headers ?? error.headers) as
    { get?(name: string): unknown; 'retry-after'?: unknown; 'Retry-After'?: unknown } | undefined;
  const text = String(
    headers?.get?.('retry-after') ?? headers?.['retry-after'] ?? headers?.['Retry-After'] ?? '',
  ).trim();
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  // An HTTP date is in GMT, also in the old form that does not say so.
  const date = /^[a-z]{3}/i.test(text) ? Date.parse(text.replace(/(:\d\d \d{4})$/, '$1 GMT')) : NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now());
}
