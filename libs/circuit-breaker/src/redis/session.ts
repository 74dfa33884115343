import type { Runtime } from '../breaker/runtime.js';
import { show } from '../errors/wording.js';
import type { RedisClock } from './clock.js';
import type { Connection, ConnectionListener } from './connection.js';
import type { Delegates } from './delegates.js';
import { Link, type Party } from './link.js';
import type { Orders } from './orders.js';
import { ALIVE_MS, TICK_MS, type Position, type Quorum, type Reply, type Request } from './protocol.js';
import { readReply } from './reply.js';

/** The longest that closing waits for Redis: to say goodbye, and to deliver an override. */
const GOODBYE_MS = 50;
const DELIVERY_MS = 500;
const LEAST_REST_MS = 4;

const START: Position = { era: '', cursor: 0, ordered: 0 };

export interface SessionParts {
  readonly runtime: Runtime;
  readonly quorum: Quorum;
  readonly clock: RedisClock;
  readonly delegates: Delegates;
  readonly orders: Orders;
}

/** This instance's side of the exchanges: what it sends, and what it does with each reply. */
export class Session implements Party {
  readonly link: Link;
  private position = START;
  private answered = 0;
  /** When the last exchange that Redis answered was sent. */
  private seenAt = -Infinity;
  private isTickDue = false;
  private left: (() => void) | undefined = undefined;

  constructor(
    private readonly parts: SessionParts,
    connect: (listener: ConnectionListener) => Connection,
  ) {
    this.link = new Link(connect, this);
    this.link.start();
  }

  /** Whether Redis is sure to count this instance as alive, so that no other has been given its leases. */
  isAlive(now: number): boolean {
    return now - this.seenAt < ALIVE_MS - TICK_MS / 2;
  }

  async leave(): Promise<void> {
    const { link, parts } = this;
    if (link.status === 'up' || (link.status === 'starting' && parts.orders.hasUnsent)) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.left = resolve;
        timer = setTimeout(resolve, parts.orders.hasUnsent ? DELIVERY_MS : GOODBYE_MS);
        link.rush();
      });
      clearTimeout(timer);
    }
    link.stop();
    if (parts.orders.hasUnsent) parts.runtime.log.write('warn', 'Closing with an override or reset that Redis lacks.');
  }

  tick(now: number): void {
    this.isTickDue = true;
    this.parts.delegates.survey(this.link.status === 'up', now);
  }

  connected(): void {
    // Reading every order again shows which of them Redis has lost.
    this.position = { ...this.position, ordered: 0 };
    this.parts.delegates.resendAll(performance.now());
  }

  lost(error: unknown): void {
    const cause = error as { message?: string; code?: string } | undefined;
    const line = `Redis is lost (${show(cause?.message || cause?.code)}). Breakers decide alone until it is back.`;
    this.parts.runtime.log.write('warn', line);
    this.emit(error);
  }

  resumed(): void {
    this.parts.runtime.log.write('log', 'Redis is back. Breakers share their state again.');
  }

  rang(message: string): void {
    if (!/^\d{1,14}$/.test(message)) this.tellMalformed('message');
    else if (Number(message) !== this.position.cursor) this.link.hurry();
  }

  request(now: number): Request {
    const { quorum, clock, delegates, orders } = this.parts;
    const { position } = this;
    const { instance } = delegates;
    const reports = clock.isSet ? delegates.reports(this.isTickDue, now) : [];
    this.isTickDue = false;
    if (!delegates.hasUrgent) this.answered = position.cursor;
    const leaving = this.left !== undefined;
    return { ...position, instance, quorum, answered: this.answered, orders: orders.nextToSend(), reports, leaving };
  }

  hear(reply: Reply, request: Request, sentAt: number): number {
    const { runtime, clock, delegates, orders } = this.parts;
    const now = performance.now();
    const { head, verdicts, orders: stored, malformed } = readReply(reply);
    const { era, cursor, ordered } = head;
    const isFirst = !clock.isSet;
    clock.learn(head.now, sentAt, now);
    this.seenAt = sentAt;
    this.position = { era, cursor, ordered };
    if (malformed > 0) this.tellMalformed('value');

    const isWiped = !isFirst && (era !== request.era || head.latest < request.cursor);
    if (isWiped) {
      if (this.link.status === 'up') runtime.log.write('warn', 'Redis lost the shared state. Sending it again.');
      // The era may have changed after this reply was put together.
      this.position = { ...START, era };
      delegates.forget();
    }
    orders.delivered(request.orders);
    if (!head.current) {
      delegates.resend(request.reports, now);
      orders.hear(stored, now);
      orders.restore(stored, now);
    }
    if (isWiped) delegates.resendAll(now);
    const reported = new Set(request.reports.map(({ id }) => id));
    for (const { verdict, pool } of verdicts) {
      if (!orders.isResetUnsent(verdict.id)) delegates.hear(verdict, pool, reported.has(verdict.id), now);
    }

    if (request.leaving && !orders.hasUnsent) this.left?.();
    else if (isWiped || orders.hasUnsent || delegates.hasUrgent || cursor < head.latest) this.link.hurry();
    if (this.left !== undefined) return 0;
    // The work of an exchange grows with its circuits and with the fleet, so a busy fleet paces itself.
    return Math.min(TICK_MS, LEAST_REST_MS + verdicts.length * Math.max(1, head.instances / 4));
  }

  private emit(error: unknown): void {
    this.parts.runtime.emit({ type: 'error', breaker: '*', source: 'sharedState', error });
  }

  private tellMalformed(what: string): void {
    const error = new Error(`a malformed ${what} was ignored`);
    this.parts.runtime.log.failure(`Reading ${what}s from Redis`, error);
    this.emit(error);
  }
}
