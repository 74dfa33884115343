import type { CircuitSettings } from '../options/settings.js';
import { hasVolume, type Judge } from './judge.js';
import { Lead, type Place } from './lead.js';
import type { Result, Ticket, Trip } from './ticket.js';
import type { Window } from './window.js';

const DECISIVE_LEAD = 24;

/** Opens the circuit when failures outnumber successes by more than chance allows. */
export class SelfTuningTrip implements Judge {
  private lead = new Lead();
  private breachedSince: number | undefined = undefined;

  begin(ticket: Ticket, now: number): void {
    ticket.mark = this.lead.begin(now);
  }

  record(ticket: Ticket, result: Result, window: Window, settings: CircuitSettings, now: number): Trip | undefined {
    if (ticket.mark === undefined) return undefined;
    const value = result === 'success' ? -1 : result === 'ignore' || ticket.repeat ? 0 : 1;
    const lead = this.lead.settle(ticket.mark as Place, value);
    if (value === 0) return undefined;
    const minimumCalls = settings.minimumCallsStated ? settings.minimumCalls : 0;
    if (lead < DECISIVE_LEAD || !hasVolume(window, minimumCalls, settings.minimumCallsPerSecond, now)) {
      return (this.breachedSince = undefined);
    }
    if (value < 0 || now - (this.breachedSince ??= now) < settings.sustainForMs) return undefined;
    return { rule: 'failureLead', value: lead, threshold: DECISIVE_LEAD };
  }

  restart(): void {
    this.lead = new Lead();
    this.breachedSince = undefined;
  }
}
