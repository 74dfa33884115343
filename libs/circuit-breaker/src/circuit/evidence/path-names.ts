import { KINDS, PROBES } from '../tuning.js';

/**
 * Finds the ids that look like words, as in `/users/alice`: they are many, and most come once. Only so many new words a
 * minute may stand at one depth under a path's first word, and the others become `*`. Otherwise they would use up all
 * kinds, and unrelated endpoints would share the last.
 */
export class PathNames {
  private readonly wordsAt = new Map<string, Set<string>>();
  private readonly seenOnce = new Set<string>();
  private since = -Infinity;

  generalise(name: string, now: number): string {
    const { wordsAt } = this;
    if (now - this.since >= PROBES.staleMs) {
      this.since = now;
      wordsAt.clear();
    }
    return name.split('/').reduce((path, word, depth) => {
      const place = `${depth} ${path.split('/', 2).join('/')}`;
      if (!wordsAt.has(place) && wordsAt.size < 2 * KINDS.most) wordsAt.set(place, new Set());
      const words = wordsAt.get(place);
      if (words !== undefined && words.size < KINDS.newWords) words.add(word);
      return `${path}/${words?.has(word) ? word : '*'}`;
    });
  }

  /** Notes a name, and returns whether it has come lately. */
  comesAgain(name: string): boolean {
    const { seenOnce } = this;
    if (seenOnce.delete(name)) return true;
    if (seenOnce.size >= KINDS.most) seenOnce.clear();
    seenOnce.add(name);
    return false;
  }
}
