import type { CircuitBreakerEvent } from 'nestjs-firebreak';
import type { FakeServer } from '../fakes/fake-server.js';
import type { Visit } from './customer.js';

const COLUMN_WIDTHS = [21, 30, 10];

/** Prints what the customers meet and what the breakers do. */
export class Timeline {
  private readonly started = performance.now();
  private readonly callsPrinted = new Map<FakeServer, number>();

  /** Each row counts the calls that reached the `watched` dependencies since the row before. */
  constructor(private readonly watched: Record<string, FakeServer>) {
    console.log(`${'time'.padStart(6)}  ${columns('product page', 'checkout', '/health', 'calls that reached')}`);
  }

  get seconds(): number {
    return (performance.now() - this.started) / 1000;
  }

  scene(text: string): void {
    console.log();
    this.print(`== ${text}`);
  }

  row({ page, checkout, health }: Visit): void {
    const calls = Object.entries(this.watched).map(([name, server]) => {
      const fresh = server.calls - (this.callsPrinted.get(server) ?? 0);
      this.callsPrinted.set(server, server.calls);
      return `${name} ${String(fresh).padStart(2)}`;
    });
    this.print(columns(page, checkout, health, calls.join('  ')));
  }

  event(event: CircuitBreakerEvent): void {
    if (event.type !== 'state-change') return;
    const { breaker, target, from, to, snapshot } = event;
    const name = Object.entries(this.watched).find(([, { url }]) => url === target)?.[0] ?? breaker;
    const cause = from === 'half-open' ? 'the probe failed' : `${snapshot.lastTrip?.rule}: ${snapshot.lastTrip?.value}`;
    this.print(`  * ${name}: ${from} -> ${to}${to === 'open' ? ` (${cause})` : ''}`);
  }

  private print(text: string): void {
    console.log(`${this.seconds.toFixed(1).padStart(5)}s  ${text}`);
  }
}

function columns(...cells: string[]): string {
  return cells.map((cell, index) => cell.padEnd(COLUMN_WIDTHS[index] ?? 0)).join('');
}
