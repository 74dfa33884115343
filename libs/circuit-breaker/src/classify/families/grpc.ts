// grpc-js and Connect.
import { grpcCodeOf, type ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { matches } from '../rules.js';

/** Each status, at the index of its code. */
const STATUSES: readonly (readonly [name: string, finding: Finding])[] = [
  ['OK', 'unknown-error'],
  ['CANCELLED', 'cancelled'],
  ['UNKNOWN', 'failure'],
  ['INVALID_ARGUMENT', 'client-error'],
  ['DEADLINE_EXCEEDED', 'timeout'],
  ['NOT_FOUND', 'client-error'],
  ['ALREADY_EXISTS', 'client-error'],
  ['PERMISSION_DENIED', 'client-error'],
  ['RESOURCE_EXHAUSTED', 'throttled'],
  ['FAILED_PRECONDITION', 'client-error'],
  ['ABORTED', 'client-error'],
  ['OUT_OF_RANGE', 'client-error'],
  ['UNIMPLEMENTED', 'client-error'],
  ['INTERNAL', 'failure'],
  ['UNAVAILABLE', 'failure'],
  ['DATA_LOSS', 'failure'],
  ['UNAUTHENTICATED', 'client-error'],
];

/** The libraries give these statuses themselves, and only their text tells what happened. */
const MISLEADING: readonly (readonly [finding: Finding, status: string, text: RegExp])[] = [
  // The server reset the stream. A caller's own cancellation reads "Cancelled on client".
  ['reset', 'CANCELLED', /^(Call cancelled$|http\/2 stream closed)/],
  ['reset', 'INTERNAL', /^(Received RST_STREAM|http\/2 stream closed)/],
  [
    'reset',
    'UNAVAILABLE',
    /^(Connection dropped|Stream refused by server|Write error: |(read|write) E(CONNRESET|PIPE))/,
  ],
  ['timeout', 'CANCELLED', /aborted due to timeout$/],
  [
    'bug',
    'RESOURCE_EXHAUSTED',
    /message (with a size |size \d+ is |size is )?larger than|message exceeds maximum size/,
  ],
  ['bug', 'INTERNAL', /^(Request message serialization failure|serialize binary)/],
];

export function recogniseGrpc(error: ErrorFields): Finding | undefined {
  const code = grpcCodeOf(error);
  if (code === undefined) return undefined;
  const text = error.rawMessage ?? error.details;
  const known = MISLEADING.find(([, status, pattern]) => status === grpcNameOf(code) && matches(pattern, text));
  return known?.[0] ?? findingOfGrpcCode(code);
}

export function findingOfGrpcCode(code: number): Finding | undefined {
  return STATUSES[code]?.[1];
}

export function grpcNameOf(code: number): string | undefined {
  return STATUSES[code]?.[0];
}
