// What a failure says about trying again.
import { chainOf, grpcCodeOf, headerOf, httpStatusOf, type ErrorFields } from './error-fields.js';
import type { Finding } from './finding.js';
import { findingsOf } from './recognise.js';

export interface FailureHints {
  /**
   * `'reset'`: an established connection was lost. `'failed'`: any other trouble with the connection or the network.
   * `undefined`: an error answer, a late answer, or an error that is not recognised.
   */
  readonly connection: 'reset' | 'failed' | undefined;
  /** It answered 429, or an equivalent. */
  readonly isThrottled: boolean;
  /** A connection could not be made. It is no licence to repeat the call, which may have made others before. */
  readonly noConnection: boolean;
  /** How long the dependency asked to be left alone. `Infinity`: it asked not to be retried. */
  readonly retryAfterMs: number | undefined;
  /** It answered 503, or gRPC's equivalent. */
  readonly unavailable: boolean;
}

const NO_HINTS: FailureHints = {
  connection: undefined,
  isThrottled: false,
  noConnection: false,
  retryAfterMs: undefined,
  unavailable: false,
};
const NO_CONNECTION_CODES = new Set<unknown>(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT']);
const NUMBER = /^\d+(\.\d+)?$/;
/** As a wait this is 31 years, and as a Unix time it is in 2001. */
const EARLIEST_UNIX_TIME = 1e9;
const GRPC_UNAVAILABLE = 14;
const GRPC_NO_CONNECTION = /^(No connection established|Name resolution failed)/;

/** `failure` is a thrown error or a failing HTTP answer. */
export function hintsOf(failure: unknown): FailureHints {
  try {
    const chain = chainOf(failure);
    const remote = chain.findLast((link) => httpStatusOf(link) !== undefined || grpcCodeOf(link) !== undefined);
    const findings = findingsOf(chain);
    const noConnection = chain.some(madeNoConnection);
    return {
      connection: noConnection ? 'failed' : connectionOf(findings),
      isThrottled: findings.includes('throttled'),
      noConnection,
      retryAfterMs: chain.map(retryAfterOf).find((ms) => ms !== undefined),
      unavailable: remote !== undefined && (httpStatusOf(remote) === 503 || grpcCodeOf(remote) === GRPC_UNAVAILABLE),
    };
  } catch {
    return NO_HINTS;
  }
}

function connectionOf(findings: readonly Finding[]): FailureHints['connection'] {
  // A client that gives up on connecting closes the socket, and may give that as the cause.
  if (findings.includes('network-timeout')) return 'failed';
  if (findings.includes('reset')) return 'reset';
  return findings.includes('network') ? 'failed' : undefined;
}

function madeNoConnection(error: ErrorFields): boolean {
  if (grpcCodeOf(error) === GRPC_UNAVAILABLE) return GRPC_NO_CONNECTION.test(String(error.details));
  if (NO_CONNECTION_CODES.has(error.code) || error.syscall === 'connect') return true;
  // Node tries each address of a host, and reports them together.
  const { errors } = error;
  return Array.isArray(errors) && errors.length > 0 && errors.every((each) => each?.syscall === 'connect');
}

function retryAfterOf(error: ErrorFields): number | undefined {
  // The refusal of a remote breaker, as a microservice client receives it.
  if (typeof error.retryAfterMs === 'number' && error.retryAfterMs >= 0) return error.retryAfterMs;

  // In gRPC, a pushback that is negative or malformed forbids a retry.
  const pushback = headerOf(error, 'grpc-retry-pushback-ms');
  if (pushback !== undefined) return /^\d+$/.test(pushback) ? Number(pushback) : Infinity;

  const exact = headerOf(error, 'retry-after-ms') ?? headerOf(error, 'x-ms-retry-after-ms') ?? '';
  if (NUMBER.test(exact)) return Number(exact);

  const text = headerOf(error, 'retry-after') ?? '';
  if (NUMBER.test(text)) return waitOf(Number(text));
  // An HTTP date is in GMT, also in the old form that does not say so.
  const date = /^[a-z]{3}/i.test(text) ? Date.parse(text.replace(/(:\d\d \d{4})$/, '$1 GMT')) : NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now());
}

/** `Retry-After` is a number of seconds, but some servers send a Unix time, in seconds or in milliseconds. */
function waitOf(retryAfter: number): number {
  if (retryAfter < EARLIEST_UNIX_TIME) return retryAfter * 1000;
  const timeMs = retryAfter < EARLIEST_UNIX_TIME * 1000 ? retryAfter * 1000 : retryAfter;
  return Math.max(0, timeMs - Date.now());
}
