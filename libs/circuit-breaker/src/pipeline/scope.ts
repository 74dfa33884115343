// Links a call to the attempts that it runs inside. On Node 20 an `AsyncLocalStorage` slows every promise in the
// process, so only attempts that need to know open a scope, and the storage is switched off when none has for a while.
import { AsyncLocalStorage } from 'node:async_hooks';
import { processWide } from '../errors/brand.js';
import { whenConvenient } from '../timers/real-time.js';

const SWITCH_OFF_AFTER_MS = 1000;

const nesting = processWide('nesting', () => ({
  storage: new AsyncLocalStorage<Scope<unknown>>(),
  open: 0,
  isSwitchingOff: false,
}));

/**
 * The extent of one attempt's work. It must be closed: a pooled connection keeps its first caller's context for ever.
 * A scope that is made with no owner is a boundary. It marks where a detached call begins, and needs no closing.
 */
export class Scope<Owner> {
  // Node hangs the scope on sockets and promises, so a logged error would print a plain field, and the call's arguments.
  #owner: Owner | undefined;
  readonly isBoundary: boolean;

  constructor(
    owner: Owner | undefined,
    readonly parent: Scope<Owner> | undefined,
  ) {
    this.#owner = owner;
    this.isBoundary = owner === undefined;
    if (!this.isBoundary) nesting.open++;
  }

  /** `undefined` once the scope is closed. */
  get owner(): Owner | undefined {
    return this.#owner;
  }

  /**
   * The innermost open scope around the running code, behind a boundary if there is one in between or the code
   * `isDetached`. Skipping closed ones keeps a loop from building a chain.
   */
  static current<Owner>(isDetached = false): Scope<Owner> | undefined {
    if (nesting.open === 0) return undefined;
    let scope = nesting.storage.getStore() as Scope<Owner> | undefined;
    for (; scope !== undefined && scope.owner === undefined; scope = scope.parent) isDetached ||= scope.isBoundary;
    return isDetached && scope !== undefined ? new Scope(undefined, scope) : scope;
  }

  /** The owners of this scope and of those around it that are still open, innermost first. */
  owners(stopsAtBoundary = false): Owner[] {
    const owners: Owner[] = [];
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    for (let scope: Scope<Owner> | undefined = this; scope !== undefined; scope = scope.parent) {
      if (stopsAtBoundary && scope.isBoundary) break;
      if (scope.owner !== undefined) owners.push(scope.owner);
    }
    return owners;
  }

  run<T, Argument>(work: (argument: Argument) => T, argument: Argument): T {
    // With no scope open, nothing would switch the storage off again.
    return nesting.open === 0 ? work(argument) : nesting.storage.run(this, work, argument);
  }

  close(): void {
    if (this.owner === undefined) return;
    this.#owner = undefined;
    if (--nesting.open > 0 || nesting.isSwitchingOff) return;
    nesting.isSwitchingOff = true;
    whenConvenient(switchOffIfUnused, SWITCH_OFF_AFTER_MS);
  }
}

function switchOffIfUnused(): void {
  nesting.isSwitchingOff = false;
  if (nesting.open === 0) nesting.storage.disable();
}
