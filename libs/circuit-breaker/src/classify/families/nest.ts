// Errors of breakers, of Nest and of BullMQ, and what a ClientProxy receives from another Nest service.
import { CallTimeoutError, CircuitBreakerError } from '../../errors/errors.js';
import { hasStack, httpStatusOf, type ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { lookUp, type Rule } from '../rules.js';
import { findingOfGrpcCode } from './grpc.js';
import { findingOfStatus, recogniseHttp } from './http.js';

const RULES: readonly Rule[] = [
  // A worker throws these to tell BullMQ what to do with the job.
  ['ignore', 'name', /^(DelayedError|WaitingError|WaitingChildrenError|UnrecoverableError)$/],
  ['ignore', 'message', /^bullmq:/],
  // The refusal of a breaker in another process.
  ['failure', 'code', /^CIRCUIT_OPEN$/],
  // ClientProxy lost its connection while it waited for the answer.
  ['reset', 'message', /^Connection closed$/],
];

export function recogniseNest(error: ErrorFields): Finding | undefined {
  if (error instanceof CallTimeoutError) return 'timeout';
  if (error instanceof CircuitBreakerError) return 'refused';
  if (typeof error.getStatus === 'function') return thrownHere(findingOfStatus(error.getStatus()));
  if (typeof error.getError === 'function') {
    if (error.cause instanceof CircuitBreakerError) return 'refused';
    const held = error.getError();
    // Nest sends a text in this form.
    const payload = typeof held === 'string' ? { status: 'error', message: held } : (Object(held) as ErrorFields);
    return thrownHere(recognisePayload(payload) ?? (error.cause === undefined ? recogniseText(payload) : undefined));
  }
  return lookUp(RULES, error) ?? recogniseRemotePayload(error) ?? recogniseText(error);
}

/** An exception that is thrown here and blames the caller says nothing about the dependency. */
function thrownHere(finding: Finding | undefined): Finding | undefined {
  return finding === 'client-error' ? 'ignore' : finding;
}

/** What an RpcException or a WsException holds. By custom, its `code` is a gRPC or an HTTP status. */
function recognisePayload(payload: ErrorFields): Finding | undefined {
  const grpcFinding = typeof payload.code === 'number' ? findingOfGrpcCode(payload.code) : undefined;
  return grpcFinding ?? recogniseHttp(httpStatusOf(payload) === undefined ? { status: payload.code } : payload);
}

/** A payload arrives as a plain `{ code, message }`. An error with a number of its own, as MongoDB's, has a name. */
function recogniseRemotePayload(error: ErrorFields): Finding | undefined {
  const { code, message, name } = error;
  // Many services use 0 and 1 for any error.
  const isPayload = typeof code === 'number' && code > 1 && typeof message === 'string' && name === undefined;
  return isPayload && httpStatusOf(error) === undefined && !('details' in error) ? recognisePayload(error) : undefined;
}

/**
 * A handler that throws `new RpcException('User not found')` has answered. Nest words any other error as an internal one,
 * whether it is an outage or a `NotFoundException`, so that stays unknown.
 */
function recogniseText(payload: ErrorFields): Finding | undefined {
  const { status, message } = payload;
  const isText =
    status === 'error' && typeof message === 'string' && Object.keys(payload).length === 2 && !hasStack(payload);
  return isText && message !== 'Internal server error' ? 'client-error' : undefined;
}
