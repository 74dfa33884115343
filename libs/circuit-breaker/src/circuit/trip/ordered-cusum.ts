/** A call that has not settled in this long loses its place, so one that never does holds no memory. */
const FORGET_AFTER_MS = 60_000;

/** No lead is counted beyond this, so a long outage is forgotten after as many good calls. */
export const LEAD_CEILING = 48;

/** A call in flight, with a summary of the settled calls that began between the previous one in flight and it. */
export class Place {
  /** Failures less successes. */
  sum = 0;
  /** The greatest such sum over the stretch's first calls, and over its last calls. */
  head = 0;
  tail = 0;
  previous: Place | undefined = undefined;
  next: Place | undefined = undefined;
  second = 0;
}

/**
 * How far failures outnumber successes in a stretch of calls, taken in the order they began. Errors return faster
 * than answers and timeouts slower, so the order of arrival would show runs of failures where there are none.
 * Exact, and constant time per call: the calls in flight form a list. The lead is itself the place that ends the
 * list, which keeps an idle per-key circuit one object smaller.
 */
export class Lead extends Place {
  private first: Place = this;
  /** The place of the last call to settle. Linking an old object is cheaper for V8 than linking a new one. */
  private spare: Place | undefined = undefined;

  /** No call is in flight and failures have no lead, so a new one would judge the same. */
  get isBlank(): boolean {
    return this.previous === undefined && this.tail === 0;
  }

  begin(now: number): Place {
    const place = this.spare ?? new Place();
    this.spare = undefined;
    place.second = (now / 1000) | 0;
    place.sum = this.sum;
    place.head = this.head;
    place.tail = this.tail;
    this.sum = this.head = this.tail = 0;
    place.previous = this.previous;
    place.next = this;
    if (this.previous === undefined) this.first = place;
    else this.previous.next = place;
    this.previous = place;
    if (place.second - this.first.second > FORGET_AFTER_MS / 1000) this.merge(this.first, 0);
    return place;
  }

  /** `value` is 1 for a failure, -1 for a success, or 0. Returns the greatest lead of a stretch that holds the call. */
  settle(place: Place | undefined, value: number): number {
    // A call that lost its place, or began under other options and never had one, counts as the newest.
    const settled = place?.next === undefined ? this.append() : place;
    this.spare = settled;
    return this.merge(settled, value);
  }

  private merge(place: Place, value: number): number {
    const { previous } = place;
    const next = place.next!;
    const lead = place.tail + value + next.head;
    next.head = Math.min(LEAD_CEILING, Math.max(place.head, place.sum + value + next.head));
    next.tail = Math.min(LEAD_CEILING, Math.max(next.tail, place.tail + value + next.sum));
    next.sum = Math.max(-2 * LEAD_CEILING, Math.min(2 * LEAD_CEILING, place.sum + value + next.sum));
    next.previous = previous;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    place.previous = place.next = undefined;
    return lead;
  }

  private append(): Place {
    return this.begin(this.first.second * 1000);
  }
}
