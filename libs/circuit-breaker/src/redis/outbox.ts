import type { Delegate } from './delegate.js';
import { BATCH, type Report } from './protocol.js';

/** Circuits that owe the fleet a report. Each is in it once, and its report is written only when it is sent. */
export class Outbox {
  /** By id. `undefined` answers a roll call about a circuit that this instance does not have. */
  private readonly urgent = new Map<string, Delegate | undefined>();
  private readonly routine = new Map<string, Delegate>();

  get hasUrgent(): boolean {
    return this.urgent.size > 0;
  }

  addUrgent(id: string, delegate: Delegate | undefined): void {
    this.urgent.set(id, delegate);
  }

  addRoutine(delegate: Delegate): void {
    this.routine.set(delegate.id, delegate);
  }

  remove(id: string): void {
    this.urgent.delete(id);
    this.routine.delete(id);
  }

  /** The next batch, urgent reports first. */
  take(withRoutine: boolean, now: number): Report[] {
    const reports: Report[] = [];
    for (const queue of withRoutine ? [this.urgent, this.routine] : [this.urgent]) {
      for (const [id, delegate] of queue) {
        if (reports.length === BATCH) return reports;
        this.remove(id);
        reports.push(delegate?.report(now) ?? { id, cleared: 0 });
      }
    }
    return reports;
  }
}
