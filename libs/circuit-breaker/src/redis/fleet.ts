import type { Cluster, Redis } from 'ioredis';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import type { Runtime } from '../breaker/runtime.js';
import type { Fleet } from '../registry/shared-state.js';
import type { FleetView } from '../metrics/snapshot.js';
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
    for (const core of runtime.cores.values()) {
      for (const circuit of [core.root, ...core.children()]) {
        this.delegates.welcome(circuit, now);
        if (circuit.outage !== undefined) this.delegates.of(circuit, now);
        const isOwn = circuit === core.root || circuit.directive !== core.root.directive;
        if (typeof circuit.directive === 'string' && isOwn) this.forced(circuit, circuit.directive);
      }
    }
  }

  added(circuit: CircuitEntry): void {
    const now = performance.now();
    this.orders.welcome(circuit, now);
    this.delegates.welcome(circuit, now);
  }

  changed(circuit: CircuitEntry, from: CircuitState, to: CircuitState, now: number): void {
    const delegate = to === 'open' ? this.delegates.of(circuit, now) : this.delegates.peek(circuit);
    if (!delegate?.changed(from, to)) return;
    this.delegates.press(delegate);
    this.session.link.hurry();
  }

  failed(circuit: CircuitEntry, isRepeat: boolean, now: number): void {
    const { trip } = circuit.core.settings;
    if (trip === false) return;
    const { traffic } = this.delegates.of(circuit, now);
    traffic.noteCall();
    // As in the circuit itself: stated rules count attempts, and the self-tuning one counts calls.
    if (!isRepeat || trip !== 'self-tuning') traffic.noteFailure(now);
  }

  forced(circuit: CircuitEntry, override: Override | undefined): void {
    const id = idOf(circuit);
    this.orders.give(id, override ?? 'reset', performance.now());
    if (override === undefined) this.delegates.forget(id);
    this.session.link.hurry();
  }

  mayProbe(circuit: CircuitEntry, now: number): boolean {
    const { session } = this;
    const delegate = this.delegates.peek(circuit);
    delegate?.traffic.noteCall();
    if (delegate?.verdict?.open === undefined || !delegate.takesPart || session.link.status === 'lost') return true;
    if (delegate.holdsLease) return session.isAlive(now);
    if (!delegate.isInLine) {
      this.delegates.press(delegate);
      session.link.hurry();
    }
    return false;
  }

  view(circuit: CircuitEntry): FleetView {
    const now = performance.now();
    const verdict = this.delegates.peek(circuit.core.representative(circuit, now))?.verdict;
    const open = verdict?.open;
    const judged = open === undefined ? 'closed' : now < this.clock.toLocal(open.deadline) ? 'open' : 'half-open';
    return {
      connected: this.session.link.status === 'up',
      state: typeof circuit.directive === 'string' ? circuit.directive : judged,
      instances: verdict?.callers ?? 0,
      open: verdict?.tripped ?? 0,
    };
  }

  leave(): Promise<void> {
    return this.session.leave();
  }
}
