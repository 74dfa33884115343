import type { Connection, ConnectionListener } from './connection.js';
import { TICK_MS, type RawReply, type Request } from './protocol.js';

// Timeouts count ticks instead of time, so that a blocked event loop is not mistaken for a stalled Redis.
const EXCHANGE_TIMEOUT_TICKS = 3;
const CONNECT_TIMEOUT_TICKS = 5;

/** Writes a link's requests, and is told what happens to it. */
export interface LinkHandler {
  onTick(now: number): void;
  /** Asked at each tick. The link keeps no connection while there is a reason. */
  reasonToStayAway(now: number): Error | undefined;
  /** The connection is new, so anything that was sent before may have been lost. */
  onConnected(): void;
  onLost(error: unknown): void;
  onRestored(): void;
  onMessage(message: string): void;
  createRequest(now: number): Request;
  /** Returns the least time, in milliseconds, until the next exchange. */
  onReply(reply: RawReply, request: Request, sentAt: number): number;
}

/** Keeps a connection to Redis, and runs one exchange at a time on it: one each tick, and more on request. */
export class Link implements ConnectionListener {
  /** `up` means that the last exchange succeeded. */
  status: 'starting' | 'up' | 'lost' = 'starting';
  private finishStarting!: () => void;
  /** Resolves when the first exchange has succeeded, or the first connection is lost or closed. */
  readonly started = new Promise<void>((resolve) => (this.finishStarting = resolve));
  private connection: Connection | undefined = undefined;
  /** Set while a connection attempt or an exchange is in flight. */
  private ticksLeft: number | undefined = undefined;
  private isExchangeWanted = false;
  private pausedUntil = 0;
  private exchangeTimer: NodeJS.Timeout | undefined = undefined;
  private isStopped = false;
  private readonly ticker = setInterval(() => this.tick(), TICK_MS).unref();

  constructor(
    private readonly createConnection: (listener: ConnectionListener) => Connection,
    private readonly handler: LinkHandler,
  ) {}

  connect(): void {
    void this.attempt(CONNECT_TIMEOUT_TICKS, async () => {
      await (this.connection = this.createConnection(this)).open();
      return () => {
        this.handler.onConnected();
        this.exchangeSoon();
      };
    });
  }

  /** The exchange starts from a timer, because the caller of this method may be inside a user's call. */
  exchangeSoon(): void {
    this.isExchangeWanted = true;
    if (this.exchangeTimer !== undefined || this.ticksLeft !== undefined || this.connection === undefined) return;
    this.exchangeTimer = setTimeout(() => this.exchange(), Math.max(0, this.pausedUntil - performance.now())).unref();
  }

  /** Skips the pause between exchanges. One that is in flight still finishes first. */
  exchangeNow(): void {
    this.pausedUntil = 0;
    this.exchangeSoon();
    if (this.exchangeTimer === undefined) return;
    clearTimeout(this.exchangeTimer);
    this.exchange();
  }

  stop(): void {
    this.isStopped = true;
    clearInterval(this.ticker);
    this.disconnect();
  }

  onMessage(message: string): void {
    this.handler.onMessage(message);
  }

  onError(error: unknown): void {
    this.disconnect();
    if (this.status === 'lost' || this.isStopped) return;
    this.status = 'lost';
    this.handler.onLost(error);
  }

  private tick(): void {
    const now = performance.now();
    this.handler.onTick(now);
    if (this.isStopped) return;
    const reason = this.handler.reasonToStayAway(now);
    if (reason !== undefined) this.onError(reason);
    else if (this.connection === undefined) this.connect();
    else if (this.ticksLeft !== undefined && --this.ticksLeft <= 0) this.onError(new Error('it does not answer'));
    else this.exchangeSoon();
  }

  private exchange(): void {
    this.exchangeTimer = undefined;
    void this.attempt(EXCHANGE_TIMEOUT_TICKS, async () => {
      const sentAt = performance.now();
      const request = this.handler.createRequest(sentAt);
      this.isExchangeWanted = false;
      const reply = await this.connection!.exchange(request);
      return () => {
        const wasLost = this.status === 'lost';
        this.pausedUntil = this.handler.onReply(reply, request, sentAt) + performance.now();
        this.status = 'up';
        this.finishStarting();
        if (wasLost) this.handler.onRestored();
      };
    });
  }

  /** Runs `work`, and then the step that it returns, unless its connection was dropped in the meantime. */
  private async attempt(timeoutTicks: number, work: () => Promise<() => void>): Promise<void> {
    this.ticksLeft = timeoutTicks;
    const working = work();
    const { connection } = this;
    try {
      const finish = await working;
      if (connection !== this.connection) return;
      finish();
      this.ticksLeft = undefined;
      if (this.isExchangeWanted) this.exchangeSoon();
    } catch (error) {
      if (connection === this.connection) this.onError(error);
    }
  }

  private disconnect(): void {
    this.finishStarting();
    clearTimeout(this.exchangeTimer);
    this.connection?.close();
    this.connection = this.ticksLeft = this.exchangeTimer = undefined;
  }
}
