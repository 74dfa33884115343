export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue whose members carry their own links, so that one can leave from the middle in constant time. */
export class LinkedList<T extends Linked<T>> {
  first: T | undefined = undefined;
  size = 0;
  last: T | undefined = undefined;

  append(member: T): void {
    member.previous = this.last;
    if (this.last === undefined) this.first = member;
    else this.last.next = member;
    this.last = member;
    this.size++;
  }

  /** `member` must be in this list. */
  remove(member: T): void {
    const { previous, next } = member;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    member.previous = member.next = undefined;
    this.size--;
  }
}
