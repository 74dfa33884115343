import type { Connection, ConnectionListener } from './connection.js';
import { TICK_MS, type Reply, type Request } from './protocol.js';

/** Ticks after which Redis counts as stalled. Ticks and not time, so that a blocked event loop is not blamed on it. */
const EXCHANGE_TICKS = 3;
const CONNECT_TICKS = 5;

/** What a link needs from the fleet. */
export interface Party {
  tick(now: number): void;
  /** A connection is new, so anything sent before may be lost. */
  connected(): void;
  lost(error: unknown): void;
  resumed(): void;
  rang(message: string): void;
  request(now: number): Request;
  /** Returns how long to rest before the next exchange. */
  hear(reply: Reply, request: Request, sentAt: number): number;
}

/** Keeps a connection to Redis, with at most one exchange in flight: one each tick, and sooner when hurried. */
export class Link implements ConnectionListener {
  /** `up` means that the last exchange succeeded. */
  status: 'starting' | 'up' | 'lost' = 'starting';
  private connection: Connection | undefined = undefined;
  /** Ticks left for what is in flight, if anything is. */
  private patience: number | undefined = undefined;
  private isWanted = false;
  private restUntil = 0;
  private rest: NodeJS.Timeout | undefined = undefined;
  private isStopped = false;
  private readonly ticker = setInterval(() => this.tick(), TICK_MS).unref();

  constructor(
    private readonly connect: (listener: ConnectionListener) => Connection,
    private readonly party: Party,
  ) {}

  start(): void {
    void this.attempt(CONNECT_TICKS, async () => {
      await (this.connection = this.connect(this)).open();
      return () => {
        this.party.connected();
        this.hurry();
      };
    });
  }

  /** Asks for an exchange soon. It never starts inside the caller, which may be a user's call. */
  hurry(): void {
    this.isWanted = true;
    if (this.rest !== undefined || this.patience !== undefined || this.connection === undefined) return;
    this.rest = setTimeout(() => this.exchange(), Math.max(0, this.restUntil - performance.now())).unref();
  }

  /** Like `hurry`, with no rest first. */
  rush(): void {
    this.restUntil = 0;
    this.hurry();
    if (this.rest === undefined) return;
    clearTimeout(this.rest);
    this.exchange();
  }

  stop(): void {
    this.isStopped = true;
    clearInterval(this.ticker);
    this.drop();
  }

  rang(message: string): void {
    this.party.rang(message);
  }

  broke(error: unknown): void {
    this.drop();
    if (this.status === 'lost' || this.isStopped) return;
    this.status = 'lost';
    this.party.lost(error);
  }

  private tick(): void {
    this.party.tick(performance.now());
    if (this.isStopped) return;
    if (this.connection === undefined) this.start();
    else if (this.patience !== undefined && --this.patience <= 0) this.broke(new Error('it does not answer'));
    else this.hurry();
  }

  private exchange(): void {
    this.rest = undefined;
    void this.attempt(EXCHANGE_TICKS, async () => {
      const sentAt = performance.now();
      const request = this.party.request(sentAt);
      this.isWanted = false;
      const reply = await this.connection!.exchange(request);
      return () => {
        const wasLost = this.status === 'lost';
        this.restUntil = this.party.hear(reply, request, sentAt) + performance.now();
        this.status = 'up';
        if (wasLost) this.party.resumed();
      };
    });
  }

  /** Runs `work`, and then the step that it returns unless its connection was dropped meanwhile. */
  private async attempt(ticks: number, work: () => Promise<() => void>): Promise<void> {
    this.patience = ticks;
    const working = work();
    const { connection } = this;
    try {
      const finish = await working;
      if (connection !== this.connection) return;
      finish();
      this.patience = undefined;
      if (this.isWanted) this.hurry();
    } catch (error) {
      if (connection === this.connection) this.broke(error);
    }
  }

  private drop(): void {
    clearTimeout(this.rest);
    this.connection?.close();
    this.connection = this.patience = this.rest = undefined;
  }
}
