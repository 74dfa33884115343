import { AppServices } from './app-services.js';
import type { BreakerCore } from './breaker-core.js';

/** One app's breakers, and how they stop. */
export class Runtime extends AppServices {
  readonly cores = new Map<string, BreakerCore>();
  /** Run when the app begins to close, before it closes the queues and connections that they may use. */
  readonly cleanups = new Set<() => void>();
  private closing: Promise<void> | undefined = undefined;

  /** Stops gauges, reloads, retries and waits for a circuit, so that the calls in flight can drain. */
  beginClosing(): void {
    if (this.isClosing) return;
    this.isClosing = true;
    for (const cleanup of this.cleanups) cleanup();
    for (const core of this.cores.values()) core.endWaits();
  }

  /** A second call waits for the first, which may still be delivering an override. */
  close(): Promise<void> {
    return (this.closing ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    // A listener that is being completed may close the registry again.
    if (this.timers.isClosed) return;
    this.timers.close();
    this.beginClosing();
    this.completeEvents();
    const { fleet } = this;
    this.fleet = undefined;
    await fleet?.leave();
  }
}
