// Tells the next service how long a request has, and keeps the 504 that it then sends from counting against it.
import { httpStatusOf } from '../classify/error-fields.js';
import { discard } from '../classify/unread-body.js';
import { shieldsInnerCalls } from '../pipeline/cancellation.policy.js';
import type { Call, Run } from '../pipeline/call.js';

const GATEWAY_TIMEOUT = 504;
/** The next service's timer may fire this much early. */
const EARLY_MS = 2;
/** Our own timers let the answers that have arrived be read first, for up to a second after a busy spell. */
const LATE_MS = 1100;
const POLL_MS = 5;

/** When the first deadline that binds the request ends. None reaches it through a call that is left to finish. */
export function dueAtOf(call: Call): number {
  let dueAt = call.deadline?.dueAt ?? Infinity;
  for (const outer of call.bindingAttempts) {
    dueAt = Math.min(dueAt, outer.call.deadline?.dueAt ?? Infinity);
    if (shieldsInnerCalls(outer.call)) break;
  }
  return dueAt;
}

/** The header's value, unless the caller has stated a shorter one. It is rounded up, so our deadline ends first. */
export function timeLeft(dueAt: number, stated: string | undefined): string | undefined {
  const leftMs = Math.ceil(dueAt - performance.now());
  // With no time left, this is clean-up after the deadline, which runs on its own.
  return leftMs > 0 && leftMs < (Number(stated) || Infinity) ? String(leftMs) : undefined;
}

/**
 * A 504 that comes when the time is up only echoes our deadline, so the attempt ends with the deadline's error instead.
 * No rounding could keep it from being read: a POST is left to finish, and a busy process reads answers before timers.
 */
export async function withoutEcho<Answer>(sent: Promise<Answer>, attempt: Run, dueAt: number): Promise<Answer> {
  const result = await sent.catch((error: unknown) => error);
  if (httpStatusOf(Object(result)) !== GATEWAY_TIMEOUT) return sent;
  if (attempt.cancellation.outcome === undefined && performance.now() < dueAt - EARLY_MS) return sent;
  for (let waitedMs = 0; attempt.cancellation.outcome === undefined && waitedMs < LATE_MS; waitedMs += POLL_MS) {
    await new Promise<void>((resolve) => attempt.call.core.timers.set(POLL_MS, performance.now(), () => resolve()));
  }
  if (!attempt.cancellation.outcome?.isThrown) return sent;
  discard(result);
  throw attempt.cancellation.outcome.value;
}
