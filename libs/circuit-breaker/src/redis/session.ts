import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Runtime } from '../breaker/runtime.js';
import { show } from '../errors/wording.js';
import type { Boot } from '../registry/shared-state.js';
import type { RedisClock } from './clock.js';
import type { Connection, ConnectionListener } from './connection.js';
import { Link, type LinkHandler } from './link.js';
import type { OverrideLog } from './override-log.js';
import {
  HEARTBEAT_TIMEOUT_MS,
  HISTORY_TTL_MS,
  TICK_MS,
  type Position,
  type Quorum,
  type RawReply,
  type Request,
} from './protocol.js';
import { parseReply } from './reply.js';
import type { SyncedCircuits } from './synced-circuits.js';

/** The longest that the boot waits for Redis. Connecting and the first exchange take about ten round trips. */
const CATCH_UP_TIMEOUT_MS = 2000;
/** The longest that closing the app waits for Redis. */
const LEAVE_TIMEOUT_MS = 50;
/** The same, while an override or reset has yet to be delivered. */
const DELIVERY_TIMEOUT_MS = 500;
const MIN_PAUSE_MS = 4;
/** A boot that takes longer may have failed, and then nobody would ever close its connections. */
const LONGEST_BOOT_MS = 60_000;

const NOTHING_READ: Position = { epoch: '', cursor: 0, logVersion: 0, logSize: 0 };

interface SessionParts {
  readonly runtime: Runtime;
  readonly boot: Boot;
  readonly quorum: Quorum;
  readonly clock: RedisClock;
  readonly circuits: SyncedCircuits;
  readonly overrides: OverrideLog;
}

/** This instance's side of the exchanges: what it sends, and what it does with each reply. */
export class Session implements LinkHandler {
  readonly link: Link;
  private readonly startedAt = performance.now();
  private position = NOTHING_READ;
  private answered = 0;
  /** When the last request that Redis answered was sent. */
  private heartbeatAt = -Infinity;
  private areRoutineReportsDue = false;
  /** Set once the app is closing. */
  private finishLeaving: (() => void) | undefined = undefined;

  constructor(
    private readonly parts: SessionParts,
    createConnection: (listener: ConnectionListener) => Connection,
  ) {
    this.link = new Link(createConnection, this);
    this.link.connect();
  }

  /** Whether Redis is sure to count this instance as alive, so that its leases have not passed to another. */
  isAlive(now: number): boolean {
    return now - this.heartbeatAt < HEARTBEAT_TIMEOUT_MS - TICK_MS / 2;
  }

  /** The timer keeps the process alive, which the link's sockets do not. A test's fake timers leave it running. */
  async catchUp(): Promise<void> {
    // Nest makes the other providers in this turn, and the time that they take must not count against Redis.
    await nextTurn();
    const timer = new AbortController();
    await Promise.race([this.link.started, sleep(CATCH_UP_TIMEOUT_MS, undefined, { signal: timer.signal })]);
    timer.abort();
  }

  async leave(): Promise<void> {
    const { link } = this;
    const { runtime, overrides } = this.parts;
    if (link.status === 'up' || (link.status === 'starting' && overrides.hasUnsent)) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.finishLeaving = resolve;
        timer = setTimeout(resolve, overrides.hasUnsent ? DELIVERY_TIMEOUT_MS : LEAVE_TIMEOUT_MS);
        link.exchangeNow();
      });
      clearTimeout(timer);
    }
    link.stop();
    if (overrides.hasUnsent) runtime.log.write('warn', 'Closing with an override or reset that Redis lacks.');
  }

  onTick(now: number): void {
    this.areRoutineReportsDue = true;
    this.parts.circuits.tick(this.link.status === 'up', now);
  }

  reasonToStayAway(now: number): Error | undefined {
    const { boot, overrides } = this.parts;
    const isAbandoned = boot.awaitsBootstrap && now - this.startedAt > LONGEST_BOOT_MS && !overrides.hasUnsent;
    return isAbandoned ? new Error('the app has not finished its boot') : undefined;
  }

  onConnected(): void {
    // Read every override again, to find out whether Redis has lost any.
    this.position = { ...this.position, logVersion: 0 };
    this.parts.circuits.requeueTroubled(performance.now());
  }

  onLost(error: unknown): void {
    const cause = error as { message?: string; code?: string } | undefined;
    const line = `Redis is lost (${show(cause?.message || cause?.code)}). Breakers decide alone until it is back.`;
    this.parts.runtime.log.write('warn', line);
    this.emitError(error);
  }

  onRestored(): void {
    this.parts.runtime.log.write('log', 'Redis is back. Breakers share their state again.');
  }

  /** A message on the channel is the number of the newest change. */
  onMessage(message: string): void {
    if (!/^\d{1,14}$/.test(message)) this.reportMalformed('message');
    else if (Number(message) !== this.position.cursor) this.link.exchangeSoon();
  }

  createRequest(now: number): Request {
    const { boot, quorum, clock, circuits, overrides } = this.parts;
    const reports = clock.isSynced ? circuits.takeReports(this.areRoutineReportsDue, now) : [];
    this.areRoutineReportsDue = false;
    if (!circuits.hasUrgentReports) this.answered = this.position.cursor;
    return {
      ...this.position,
      instance: circuits.instanceId,
      quorum,
      answered: this.answered,
      entries: overrides.nextBatch(),
      reports,
      // An app follows the fleet while it boots, but is no member and has no vote, since the boot may fail.
      isLeaving: this.finishLeaving !== undefined || boot.awaitsBootstrap,
    };
  }

  onReply(rawReply: RawReply, request: Request, sentAt: number): number {
    const { clock, circuits, overrides } = this.parts;
    const now = performance.now();
    const { header, verdicts, entries, malformed } = parseReply(rawReply);
    const { epoch, cursor } = header.position;
    const wasWiped = clock.isSynced && (epoch !== request.epoch || header.latest < request.cursor);
    // Redis kept its contents, but may have dropped resets that this instance never read.
    const hasMissedHistory = clock.isSynced && !wasWiped && sentAt - this.heartbeatAt > HISTORY_TTL_MS;
    clock.sync(header.now, sentAt, now);
    this.heartbeatAt = sentAt;
    // After a wipe, read everything again: the script may have changed the epoch after it put this reply together.
    this.position = wasWiped ? { ...NOTHING_READ, epoch } : header.position;
    if (malformed > 0) this.reportMalformed('value');

    if (wasWiped) {
      this.warnOfLoss('the shared state');
      circuits.forgetAll();
    }
    overrides.dequeue(request.entries);
    if (!header.isUpToDate) {
      circuits.requeue(request.reports, now);
      overrides.merge(entries, now);
      if (hasMissedHistory) overrides.endMissing(entries, now);
      const lostCount = overrides.restoreMissing(entries, now);
      if (lostCount > 0 && !wasWiped) this.warnOfLoss('an override or reset, which was evicted or deleted');
    }
    if (wasWiped) circuits.requeueTroubled(now);

    const reportedIds = new Set(request.reports.map(({ id }) => id));
    for (const { verdict, pooledCounts } of verdicts) {
      if (!overrides.hasUnsentReset(verdict.id))
        circuits.receive(verdict, pooledCounts, reportedIds.has(verdict.id), now);
    }

    if (request.isLeaving && this.finishLeaving !== undefined && !overrides.hasUnsent) this.finishLeaving();
    else if (wasWiped || overrides.hasUnsent || circuits.hasUrgentReports || cursor < header.latest)
      this.link.exchangeSoon();
    if (this.finishLeaving !== undefined) return 0;
    // The work of an exchange grows with its circuits and with the fleet, so a busy fleet pauses for longer.
    return Math.min(TICK_MS, MIN_PAUSE_MS + verdicts.length * Math.max(1, header.instances / 4));
  }

  /** A loss during an outage of Redis is expected, and the outage has its own log lines. */
  private warnOfLoss(what: string): void {
    if (this.link.status === 'up') this.parts.runtime.log.write('warn', `Redis lost ${what}. Sending it again.`);
  }

  private emitError(error: unknown): void {
    this.parts.runtime.emit({ type: 'error', breaker: '*', source: 'sharedState', error });
  }

  private reportMalformed(what: string): void {
    const error = new Error(`a malformed ${what} was ignored`);
    this.parts.runtime.log.failure(`Reading ${what}s from Redis`, error);
    this.emitError(error);
  }
}
