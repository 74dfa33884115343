import type { Cluster, Redis } from 'ioredis';
import type { Branch } from '../breaker/branch.js';
import type { Runtime } from '../breaker/runtime.js';
import type { Fleet } from '../breaker/shared-state.js';
import type { FleetView } from '../breaker/snapshot.js';
import type { CircuitState, Override } from '../errors/circuit-state.js';
import { RedisClock } from './clock.js';
import { Connection } from './connection.js';
import { Delegates } from './delegates.js';
import { idOf, namespaceOf } from './names.js';
import { Orders } from './orders.js';
import type { Quorum } from './protocol.js';
import { Session } from './session.js';

/** What the breakers of one app tell the fleet and ask of it. Every answer comes from memory. */
export class RedisFleet implements Fleet {
  private readonly clock = new RedisClock();
  private readonly delegates: Delegates;
  private readonly orders: Orders;
  private readonly session: Session;

  constructor(runtime: Runtime, client: Redis | Cluster, prefix: string, quorum: Quorum) {
    this.delegates = new Delegates(runtime, this.clock);
    this.orders = new Orders(runtime, this.clock, (id) => this.delegates.forget(id));
    this.session = new Session(
      { runtime, quorum, clock: this.clock, delegates: this.delegates, orders: this.orders },
      (listener) => new Connection(client, namespaceOf(prefix), listener),
    );
    // Calls and overrides made while the app's options were still loading.
    const now = performance.now();
    for (const engine of runtime.engines.values()) {
      for (const branch of [engine.root, ...engine.children()]) {
        this.delegates.welcome(branch, now);
        if (branch.outage !== undefined) this.delegates.of(branch, now);
        const isOwn = branch === engine.root || branch.directive !== engine.root.directive;
        if (typeof branch.directive === 'string' && isOwn) this.forced(branch, branch.directive);
      }
    }
  }

  added(branch: Branch): void {
    const now = performance.now();
    this.orders.welcome(branch, now);
    this.delegates.welcome(branch, now);
  }

  changed(branch: Branch, from: CircuitState, to: CircuitState, now: number): void {
    const delegate = to === 'open' ? this.delegates.of(branch, now) : this.delegates.peek(branch);
    if (!delegate?.changed(from, to)) return;
    this.delegates.press(delegate);
    this.session.link.hurry();
  }

  failed(branch: Branch, isRepeat: boolean, now: number): void {
    const { trip } = branch.engine.settings;
    if (trip === false) return;
    const { traffic } = this.delegates.of(branch, now);
    traffic.noteCall();
    // As in the circuit itself: stated rules count attempts, and the self-tuning one counts calls.
    if (!isRepeat || trip !== 'self-tuning') traffic.noteFailure(now);
  }

  forced(branch: Branch, override: Override | undefined): void {
    const id = idOf(branch);
    this.orders.give(id, override ?? 'reset', performance.now());
    if (override === undefined) this.delegates.forget(id);
    this.session.link.hurry();
  }

  mayProbe(branch: Branch, now: number): boolean {
    const { session } = this;
    const delegate = this.delegates.peek(branch);
    delegate?.traffic.noteCall();
    if (delegate?.verdict?.open === undefined || !delegate.takesPart || session.link.status === 'lost') return true;
    if (delegate.holdsLease) return session.isAlive(now);
    if (!delegate.isInLine) {
      this.delegates.press(delegate);
      session.link.hurry();
    }
    return false;
  }

  view(branch: Branch): FleetView {
    const now = performance.now();
    const verdict = this.delegates.peek(branch.engine.spokesman(branch, now))?.verdict;
    const open = verdict?.open;
    const judged = open === undefined ? 'closed' : now < this.clock.toLocal(open.deadline) ? 'open' : 'half-open';
    return {
      connected: this.session.link.status === 'up',
      state: typeof branch.directive === 'string' ? branch.directive : judged,
      instances: verdict?.callers ?? 0,
      open: verdict?.tripped ?? 0,
    };
  }

  leave(): Promise<void> {
    return this.session.leave();
  }
}
