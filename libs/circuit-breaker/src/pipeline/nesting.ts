// Tells a call which attempts it is running inside. On Node 20 an `AsyncLocalStorage` slows every promise in the
// process, so only attempts that matter open a scope, and the storage is switched off when none has for a while.
import { AsyncLocalStorage } from 'node:async_hooks';
import { processWide } from '../errors/brand.js';
import { whenConvenient } from '../timers/real-time.js';
import type { Attempt } from './attempt.js';

const LINGER_MS = 1000;

const nesting = processWide('nesting', () => ({
  storage: new AsyncLocalStorage<Scope>(),
  open: 0,
  switchingOff: false,
}));

export class Scope {
  private readonly parent: Scope | undefined;

  constructor(private attempt: Attempt | undefined) {
    // Skipping closed scopes keeps a loop of calls from building an endless chain.
    let parent = nesting.storage.getStore();
    while (parent !== undefined && parent.attempt === undefined) parent = parent.parent;
    this.parent = parent;
    nesting.open++;
  }

  /** Whether the running code is inside an attempt that passes `test`. */
  static within<Subject>(test: (attempt: Attempt, subject: Subject) => boolean, subject: Subject): boolean {
    if (nesting.open === 0) return false;
    for (let scope = nesting.storage.getStore(); scope !== undefined; scope = scope.parent) {
      if (scope.attempt !== undefined && test(scope.attempt, subject)) return true;
    }
    return false;
  }

  run<T>(work: () => T): T {
    return nesting.storage.run(this, work);
  }

  close(): void {
    if (this.attempt === undefined) return;
    this.attempt = undefined;
    if (--nesting.open > 0 || nesting.switchingOff) return;
    nesting.switchingOff = true;
    whenConvenient(switchOffIfUnused, LINGER_MS);
  }
}

function switchOffIfUnused(): void {
  nesting.switchingOff = false;
  if (nesting.open === 0) nesting.storage.disable();
}
