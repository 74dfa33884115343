// The built-in classifier: what an error or a value says about the dependency.
import { CallTimeoutError, CircuitBreakerError } from '../errors/errors.js';
import { chainOf, grpcCodeOf, httpStatusOf, type ErrorFields } from './error-fields.js';
import type { OutcomeKind } from './outcome-kind.js';
import { statusOfAnswer } from './unread-body.js';

const GRPC_CANCELLED = 1;
const GRPC_DEADLINE_EXCEEDED = 4;
/** UNKNOWN, RESOURCE_EXHAUSTED, INTERNAL, UNAVAILABLE and DATA_LOSS. */
const GRPC_FAILURES = new Set([2, 8, 13, 14, 15]);

const TIMEOUT_CODES = /^(ETIMEDOUT|ECONNABORTED|UND_ERR_(CONNECT|HEADERS|BODY)_TIMEOUT)$/;
const TIMEOUT_NAMES = /^(TimeoutError|APIConnectionTimeoutError)$/;
const CANCELLATION_NAMES = /^(AbortError|CanceledError|CancelError|APIUserAbortError)$/;
const BULLMQ_CONTROL_NAMES = /^(DelayedError|WaitingError|WaitingChildrenError|UnrecoverableError)$/;
/** AWS and Stripe may report these with status 400. */
const THROTTLING_NAMES =
  /Throttl|^(ProvisionedThroughputExceededException|(Request|Bandwidth)LimitExceeded|LimitExceededException|PriorRequestNotComplete|TooManyRequestsException|SlowDown|RequestTimeout(Exception)?|StripeRateLimitError)$/;

/** SQLSTATE classes 22 (data) and 23 (constraint). */
const SQL_DATA_STATES = /^2[23][0-9A-Z]{3}$/;
/** Prisma's too long, not found, unique, foreign key and null errors, then MySQL's and SQLite's names. */
const DATA_CODES = /^(P200[0-3]$|P2011$|P2025$|ER_DUP_ENTRY$|SQLITE_CONSTRAINT)/;
/** Mongoose throws `CastError` for a malformed id. */
const DATA_NAMES = /^(EntityNotFoundError|DocumentNotFoundError|CastError|SequelizeEmptyResultError)$/;

export function recogniseValue(value: unknown): OutcomeKind {
  const status = statusOfAnswer(value);
  return status !== undefined && isFailingStatus(status) ? 'failure' : 'success';
}

export function recogniseError(error: unknown): OutcomeKind {
  for (const link of chainOf(error)) {
    const finding = local(link) ?? interrupted(link) ?? grpc(link) ?? database(link) ?? http(link);
    if (finding !== undefined) return finding;
  }
  return 'failure';
}

/** Whether an abort's reason means that time ran out, as with `AbortSignal.timeout()`. */
export function isTimeout(reason: unknown): boolean {
  return chainOf(reason).some((link) => link instanceof CallTimeoutError || link.name === 'TimeoutError');
}

function isFailingStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

function matches(pattern: RegExp, value: unknown): boolean {
  return typeof value === 'string' && pattern.test(value);
}

function local(error: ErrorFields): OutcomeKind | undefined {
  if (error instanceof CallTimeoutError) return 'timeout';
  if (error instanceof CircuitBreakerError) return 'refused';
  if (matches(BULLMQ_CONTROL_NAMES, error.name) || matches(/^bullmq:/, error.message)) return 'ignore';
  if (typeof error.getError !== 'function' || error.cause instanceof CircuitBreakerError) return undefined;
  // An RpcException or WsException that blames the caller is this process's own 4xx.
  const payload = Object(error.getError()) as ErrorFields;
  const isGrpcStatus = typeof payload.code === 'number' && payload.code <= 16;
  const finding = isGrpcStatus ? ofGrpcCode(payload.code as number) : http(payload);
  return finding === 'success' ? 'ignore' : finding;
}

function interrupted(error: ErrorFields): OutcomeKind | undefined {
  // OpenAI's errors, and those of SDKs built the same way, are all named 'Error'.
  const name = error.name === 'Error' ? error.constructor?.name : error.name;
  if (matches(TIMEOUT_NAMES, name) || matches(TIMEOUT_CODES, error.code)) return 'timeout';
  if (!matches(CANCELLATION_NAMES, name) && error.code !== 'ERR_CANCELED') return undefined;
  // axios drops the reason, but keeps the signal.
  return isTimeout(error) || isTimeout(error.config?.signal?.reason) ? 'timeout' : 'cancelled';
}

function grpc(error: ErrorFields): OutcomeKind | undefined {
  const code = grpcCodeOf(error);
  return code === undefined ? undefined : ofGrpcCode(code);
}

function ofGrpcCode(code: number): OutcomeKind {
  if (code === GRPC_CANCELLED) return 'cancelled';
  if (code === GRPC_DEADLINE_EXCEEDED) return 'timeout';
  return GRPC_FAILURES.has(code) ? 'failure' : 'success';
}

function database({ code, sqlState, errno, name }: ErrorFields): OutcomeKind | undefined {
  const isAboutTheData =
    matches(SQL_DATA_STATES, code) ||
    matches(SQL_DATA_STATES, sqlState) ||
    matches(DATA_CODES, code) ||
    matches(DATA_NAMES, name) ||
    errno === 1062 ||
    code === 11000;
  return isAboutTheData ? 'success' : undefined;
}

function http(error: ErrorFields): OutcomeKind | undefined {
  const status = httpStatusOf(error);
  // An error with status 200 is a connection lost in the middle of the body.
  if (status === undefined || status < 300) return undefined;
  if (isFailingStatus(status)) return 'failure';
  if (typeof error.getStatus === 'function') return 'ignore';
  const isThrottling =
    error.$retryable?.throttling === true ||
    error.code === 'rate_limit' ||
    [error.name, error.code, error.type].some((name) => matches(THROTTLING_NAMES, name));
  return isThrottling ? 'failure' : 'success';
}
