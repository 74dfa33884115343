// A client's error seldom names its host. This lets a line about the method around the request do so.
import type { EventOrigin } from './events.js';

const sources = new WeakMap<object, EventOrigin>();

/** A request failed or was refused at this circuit. */
export function noteSource(failure: unknown, origin: EventOrigin | undefined): void {
  if (typeof failure === 'object' && failure !== null && origin !== undefined) sources.set(failure, origin);
}

/** The circuit that a failure came from, or its `cause` did, as when a method throws for a failing Response. */
export function sourceOf(failure: unknown): EventOrigin | undefined {
  try {
    return sources.get(failure as object) ?? sources.get((failure as Error | undefined)?.cause as object);
  } catch {
    return undefined;
  }
}
