type AbortWatcher = (reason: unknown) => void;

// One listener serves all calls on a signal: Node warns of a leak past ten, and removing one scans them all.
const watchers = new WeakMap<AbortSignal, Set<AbortWatcher>>();

function onAbort(event: Event): void {
  const signal = event.target as AbortSignal;
  for (const watcher of watchers.get(signal) ?? []) watcher(signal.reason);
}

export function watchAbort(signal: AbortSignal, watcher: AbortWatcher): void {
  let set = watchers.get(signal);
  if (set === undefined) watchers.set(signal, (set = new Set()));
  if (set.size === 0) signal.addEventListener('abort', onAbort);
  set.add(watcher);
}

export function unwatchAbort(signal: AbortSignal, watcher: AbortWatcher): void {
  const set = watchers.get(signal);
  if (set?.delete(watcher) && set.size === 0) signal.removeEventListener('abort', onAbort);
}

export function isAbortSignal(value: unknown): value is AbortSignal {
  const signal = value as Partial<AbortSignal> | null | undefined;
  return typeof signal?.aborted === 'boolean' && typeof signal.addEventListener === 'function';
}
