import { KINDS, PROBES } from '../tuning.js';

/**
 * Finds the ids that look like words, as in `/users/alice`, by their number. Only so many new words a minute may follow one
 * path, and the others become `*`. Otherwise they would use up all kinds, and unrelated endpoints would share the last.
 */
export class PathNames {
  private readonly wordsAfter = new Map<string, Set<string>>();
  private since = -Infinity;

  generalise(name: string, now: number): string {
    const { wordsAfter } = this;
    if (now - this.since >= PROBES.staleMs) {
      this.since = now;
      wordsAfter.clear();
    }
    return name.split('/').reduce((path, word) => {
      if (!wordsAfter.has(path) && wordsAfter.size < 2 * KINDS.most) wordsAfter.set(path, new Set());
      const words = wordsAfter.get(path);
      if (words !== undefined && words.size < KINDS.newWords) words.add(word);
      return `${path}/${words?.has(word) ? word : '*'}`;
    });
  }
}
