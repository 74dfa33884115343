import { statSync, unwatchFile, watchFile } from 'node:fs';

const POLL_MS = 100;

/**
 * Calls `changed` once the file has changed and come to rest. It polls the path: that follows renames, swapped
 * symlinks and replaced folders, and works on mounts that send no events. Nothing here keeps the process alive.
 */
export function watchSettled(file: string, settleMs: number, changed: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const wait = (): void => {
    const seen = versionOf(file);
    clearTimeout(timer);
    timer = setTimeout(() => (versionOf(file) === seen ? changed() : wait()), settleMs).unref();
  };

  watchFile(file, { persistent: false, interval: Math.ceil(Math.min(POLL_MS, settleMs)) }, wait);
  // The poll's first look comes later than the app's, and would miss a change in between.
  wait();
  return () => {
    unwatchFile(file, wait);
    clearTimeout(timer);
  };
}

/** `undefined` if the file cannot be found. The reload reports why. */
function versionOf(file: string): string | undefined {
  try {
    const { ino, ctimeMs, size } = statSync(file);
    return `${ino} ${ctimeMs} ${size}`;
  } catch {
    return undefined;
  }
}
