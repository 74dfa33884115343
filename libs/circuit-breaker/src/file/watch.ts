import { statSync, unwatchFile, watchFile } from 'node:fs';
import { mayBeUnfinished } from './half-written.js';
import { readText } from './read-text.js';

const POLL_MS = 100;
/** How many times longer a file must rest when it may be unfinished. */
const PATIENCE = 6;

interface Version {
  readonly inode?: number;
  readonly changedAt?: number;
  readonly text?: string;
}

/**
 * Calls `changed` once the file has changed and come to rest. It polls the path: that follows renames, swapped
 * symlinks and replaced folders, and works on mounts that send no events. Nothing here keeps the process alive.
 */
export function watchSettled(file: string, settleMs: number, changed: () => void): () => void {
  let announced = versionOf(file);
  let timer: NodeJS.Timeout | undefined;

  const wait = (): void => {
    const seen = versionOf(file);
    // A new inode was renamed into place, and so is whole.
    const isDoubtful = seen.inode === announced.inode && mayBeUnfinished(seen.text ?? '', announced.text ?? '');
    const settled = (): void => {
      const now = versionOf(file);
      if (now.changedAt !== seen.changedAt || now.text !== seen.text) return wait();
      announced = now;
      changed();
    };
    clearTimeout(timer);
    timer = setTimeout(settled, isDoubtful ? settleMs * PATIENCE : settleMs).unref();
  };

  watchFile(file, { persistent: false, interval: Math.ceil(Math.min(POLL_MS, settleMs)) }, wait);
  // The poll's first look comes later than the app's, and would miss a change in between.
  wait();
  return () => {
    unwatchFile(file, wait);
    clearTimeout(timer);
  };
}

/** Why a file cannot be read is for the reload to say. */
function versionOf(file: string): Version {
  try {
    const { ino, ctimeMs } = statSync(file);
    return { inode: ino, changedAt: ctimeMs, text: readText(file) };
  } catch {
    return {};
  }
}
