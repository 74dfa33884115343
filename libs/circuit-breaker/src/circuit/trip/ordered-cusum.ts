/** A call that has not settled in this long loses its position, so one that never does holds no memory. */
const FORGET_AFTER_MS = 60_000;

/** No lead is counted beyond this, so a long outage is forgotten after as many good calls. */
export const LEAD_CEILING = 48;

/** A call in flight, with a summary of the settled calls that began between the previous one in flight and it. */
export class Position {
  /** Failures less successes. */
  sum = 0;
  /** The greatest such sum over the stretch's first calls, and over its last calls. */
  head = 0;
  tail = 0;
  previous: Position | undefined = undefined;
  next: Position | undefined = undefined;
  second = 0;
}

/**
 * Page's CUSUM for 30% against 70% errors: the lead of failures over successes in a stretch of calls. It takes calls in
 * the order in which they began. Errors return sooner than answers and timeouts later, so the order of arrival would
 * show runs of failures where there are none.
 *
 * It is exact, in constant time for each call: the calls in flight form a list, and this object is the list's end.
 */
export class OrderedCusum extends Position {
  private first: Position = this;
  /** The position of the last call to settle. Linking an old object is cheaper for V8 than linking a new one. */
  private spare: Position | undefined = undefined;

  /** No call is in flight and failures have no lead, so a new one would judge the same. */
  get isBlank(): boolean {
    return this.previous === undefined && this.tail === 0;
  }

  begin(now: number): Position {
    const position = this.spare ?? new Position();
    this.spare = undefined;
    position.second = (now / 1000) | 0;
    position.sum = this.sum;
    position.head = this.head;
    position.tail = this.tail;
    this.sum = this.head = this.tail = 0;
    position.previous = this.previous;
    position.next = this;
    if (this.previous === undefined) this.first = position;
    else this.previous.next = position;
    this.previous = position;
    if (position.second - this.first.second > FORGET_AFTER_MS / 1000) this.merge(this.first, 0);
    return position;
  }

  /** `value` is 1 for a failure, -1 for a success, or 0. Returns the greatest lead of a stretch that holds the call. */
  settle(position: Position | undefined, value: number): number {
    // A call that lost its position, or began under other options and never had one, counts as the newest.
    const settled = position?.next === undefined ? this.append() : position;
    this.spare = settled;
    return this.merge(settled, value);
  }

  private merge(position: Position, value: number): number {
    const { previous } = position;
    const next = position.next!;
    const lead = position.tail + value + next.head;
    next.head = Math.min(LEAD_CEILING, Math.max(position.head, position.sum + value + next.head));
    next.tail = Math.min(LEAD_CEILING, Math.max(next.tail, position.tail + value + next.sum));
    next.sum = Math.max(-2 * LEAD_CEILING, Math.min(2 * LEAD_CEILING, position.sum + value + next.sum));
    next.previous = previous;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    position.previous = position.next = undefined;
    return lead;
  }

  private append(): Position {
    return this.begin(this.first.second * 1000);
  }
}
