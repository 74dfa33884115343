import type { CircuitSync } from './circuit-sync.js';
import { BATCH_SIZE, type Report } from './protocol.js';

/** The circuits that are due to report. Each is queued once, and its report is written only when it is sent. */
export class ReportQueue {
  /** By circuit id. `undefined` stands for the answer to a poll about a circuit that this instance does not have. */
  private readonly urgent = new Map<string, CircuitSync | undefined>();
  private readonly routine = new Map<string, CircuitSync>();

  get hasUrgent(): boolean {
    return this.urgent.size > 0;
  }

  addUrgent(id: string, sync: CircuitSync | undefined): void {
    this.urgent.set(id, sync);
  }

  addRoutine(sync: CircuitSync): void {
    this.routine.set(sync.id, sync);
  }

  remove(id: string): void {
    this.urgent.delete(id);
    this.routine.delete(id);
  }

  /** Takes the next batch off the queue, urgent reports first. */
  take(includeRoutine: boolean, now: number): Report[] {
    const reports: Report[] = [];
    for (const queue of includeRoutine ? [this.urgent, this.routine] : [this.urgent]) {
      for (const [id, sync] of queue) {
        if (reports.length === BATCH_SIZE) return reports;
        this.remove(id);
        reports.push(sync?.createReport(now) ?? { id, cleared: 0 });
      }
    }
    return reports;
  }
}
