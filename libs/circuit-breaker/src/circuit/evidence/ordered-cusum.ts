import { TRIP } from '../tuning.js';

/** No lead is counted beyond this, so a long outage is forgotten after as many good calls. */
export const LEAD_CEILING = 2 * TRIP.decisiveLead;

/** A call in flight, with a summary of the settled calls that began between the previous one in flight and it. */
export class Position {
  /** Failures less successes. */
  sum = 0;
  /** The greatest such sum over the stretch's first calls, and over its last calls. */
  head = 0;
  tail = 0;
  previous: Position | undefined = undefined;
  next: Position | undefined = undefined;
}

/**
 * Page's CUSUM for 30% against 70% errors: the lead of failures over successes in a stretch of calls. It takes calls in
 * the order in which they began. Errors return sooner than answers and timeouts later, so the order of arrival would
 * show runs of failures where there are none.
 *
 * It is exact, in constant time for each call: the calls in flight form a list, and this object is the list's end.
 */
export class OrderedCusum<Call extends Position> extends Position {
  size = 0;
  private first: Position = this;

  /** The calls in flight, oldest first. The loop may settle the one that it was given. */
  *[Symbol.iterator](): Generator<Call> {
    for (let call = this.first, next; (next = call.next) !== undefined; call = next) yield call as Call;
  }

  begin(call: Call): void {
    call.sum = this.sum;
    call.head = this.head;
    call.tail = this.tail;
    this.sum = this.head = this.tail = 0;
    call.previous = this.previous;
    call.next = this;
    if (this.previous === undefined) this.first = call;
    else this.previous.next = call;
    this.previous = call;
    this.size++;
  }

  /**
   * `value` is 1 for a failure, -1 for a success, or 0. Returns the greatest lead of a stretch that holds the call.
   * A call that has been settled with 0 may be settled again, and then counts as the newest.
   */
  settle(call: Call, value: number): number {
    if (call.next === undefined) this.begin(call);
    const { previous } = call;
    const next = call.next!;
    const lead = call.tail + value + next.head;
    next.head = Math.min(LEAD_CEILING, Math.max(call.head, call.sum + value + next.head));
    next.tail = Math.min(LEAD_CEILING, Math.max(next.tail, call.tail + value + next.sum));
    next.sum = Math.max(-2 * LEAD_CEILING, Math.min(2 * LEAD_CEILING, call.sum + value + next.sum));
    next.previous = previous;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    call.previous = call.next = undefined;
    this.size--;
    return lead;
  }
}
