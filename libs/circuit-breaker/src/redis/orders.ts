import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Runtime } from '../breaker/runtime.js';
import type { RedisClock } from './clock.js';
import { branchOf, breakerOf, idOf, rootOf } from './names.js';
import { BATCH, KEEP_MS, type Order } from './protocol.js';

/** A breaker's overrides and resets, by circuit. */
interface Book {
  readonly overrides: Map<string, Order>;
  readonly resets: Map<string, Order>;
  newestAt: number;
}

/**
 * Every override and reset that this instance knows of. Each has a time on Redis's clock and the later one wins, so
 * any instance may send any of them again, in any order, and a stale one undoes nothing.
 */
export class Orders {
  private readonly books = new Map<string, Book>();
  private readonly unsent = new Set<Order>();
  /** Given before Redis's clock was known, with local times. The last override and the last reset of each circuit. */
  private readonly early = new Map<string, Order>();
  private readonly startedAt = performance.now();

  constructor(
    private readonly runtime: Runtime,
    private readonly clock: RedisClock,
    private readonly wasReset: (id: string) => void,
  ) {}

  get hasUnsent(): boolean {
    return this.unsent.size + this.early.size > 0;
  }

  /** Notes an order that was given, and carried out, on this instance. */
  give(id: string, action: Order['action'], givenAt: number): void {
    if (this.clock.isSet) {
      const at = Math.max(this.clock.toRedis(givenAt), this.bookOf(id).newestAt + 1);
      const order = { id, action, at };
      this.enter(order);
      this.unsent.add(order);
    } else {
      const slot = `${action === 'reset'} ${id}`;
      this.early.delete(slot);
      this.early.set(slot, { id, action, at: givenAt });
    }
  }

  /** Carries out those of the fleet's orders that are news. */
  hear(orders: readonly Order[], now: number): void {
    for (const { id, action, at } of this.early.values()) this.give(id, action, at);
    this.early.clear();
    for (const order of orders.toSorted((a, b) => a.at - b.at)) {
      const book = this.bookOf(order.id);
      if (!this.enter(order)) continue;
      if (order.action !== 'reset') this.carryOut(order, now);
      // A reset from before this instance started must not close what has tripped since.
      else if (this.clock.toLocal(order.at) >= this.startedAt) this.reset(order, book, now);
    }
  }

  /** Gives a breaker or a target that is new here the overrides that wait for it. */
  welcome(circuit: CircuitEntry, now: number): void {
    const { core } = circuit;
    const overrides = this.books.get(core.name)?.overrides;
    if (circuit === core.root) for (const order of overrides?.values() ?? []) this.carryOut(order, now);
    else if (core.pool !== undefined && overrides?.has(idOf(circuit)))
      this.carryOut(overrides.get(idOf(circuit))!, now);
  }

  /** Whether the circuit was reset here and Redis has yet to hear of it. */
  isResetUnsent(id: string): boolean {
    const resets = this.books.get(breakerOf(id))?.resets;
    return [id, rootOf(id)].some((covering) => this.unsent.has(resets?.get(covering) as Order));
  }

  nextToSend(): Order[] {
    return [...this.unsent].slice(0, BATCH);
  }

  delivered(orders: readonly Order[]): void {
    for (const order of orders) this.unsent.delete(order);
  }

  /** Queues again whatever is known here but is not among `stored`. */
  restore(stored: readonly Order[], now: number): void {
    const text = ({ id, action, at }: Order): string => `${action} ${at} ${id}`;
    const present = new Set(stored.map(text));
    for (const { resets, overrides } of this.books.values()) {
      for (const [id, { at }] of resets) if (now - this.clock.toLocal(at) > KEEP_MS) resets.delete(id);
      for (const order of [...resets.values(), ...overrides.values()])
        if (!present.has(text(order))) this.unsent.add(order);
    }
  }

  /** Returns false if a later order is known. */
  private enter(order: Order): boolean {
    const { id, action, at } = order;
    const book = this.bookOf(id);
    const { overrides, resets } = book;
    const rootId = rootOf(id);
    if (at <= Math.max(resets.get(id)?.at ?? 0, resets.get(rootId)?.at ?? 0)) return false;
    const shelf = action === 'reset' ? resets : overrides;
    const old = shelf.get(id);
    if (old !== undefined && (at < old.at || (at === old.at && action <= old.action))) return false;
    if (action === 'reset') {
      for (const covered of id === rootId ? [...overrides.values()] : [overrides.get(id)]) {
        if (covered === undefined || covered.at > at) continue;
        overrides.delete(covered.id);
        this.unsent.delete(covered);
      }
    }
    if (old !== undefined) this.unsent.delete(old);
    shelf.set(id, order);
    book.newestAt = Math.max(book.newestAt, at);
    return true;
  }

  private reset(order: Order, { overrides }: Book, now: number): void {
    this.carryOut(order, now);
    this.wasReset(order.id);
    // A reset that arrives late must leave the overrides that were given after it.
    for (const later of overrides.values()) this.carryOut(later, now);
  }

  private carryOut({ id, action }: Order, now: number): void {
    const core = this.runtime.cores.get(breakerOf(id));
    const circuit = core && branchOf(core, id, action !== 'reset', now);
    if (circuit !== undefined) core!.controls.force(circuit, action === 'reset' ? undefined : action, now);
  }

  private bookOf(id: string): Book {
    const name = breakerOf(id);
    let book = this.books.get(name);
    if (book === undefined) this.books.set(name, (book = { overrides: new Map(), resets: new Map(), newestAt: 0 }));
    return book;
  }
}
