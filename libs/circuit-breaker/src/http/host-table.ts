/** An optional `*.`, a name or an address, an optional port and an optional path. */
const PATTERN = /^(\*\.)?(\[[\da-f:.]+\]|[^\s*/\\@?#:]+)(?::(\d+))?((?:\/(?!:)[^\s*/\\?#]+)*)\/?$/i;

/** The pattern as `URL` spells it, with a leading dot for `*.`. It is `undefined` if the text is no pattern. */
function normalise(pattern: string): { host: string; prefix: string } | undefined {
  const [, wildcard, name, port, path] = PATTERN.exec(pattern) ?? [];
  const url = `http://${name}:${port ?? ''}${path}`;
  if (name === undefined || name.startsWith('.') || !URL.canParse(url)) return undefined;
  const { hostname, pathname } = new URL(url);
  const host = `${wildcard ? '.' : ''}${hostname}${port ? `:${Number(port)}` : ''}`;
  return { host, prefix: pathname.replace(/\/$/, '') };
}

export function isHostPattern(text: string): boolean {
  return normalise(text) !== undefined;
}

/** What belongs to the paths that begin with the segments of `prefix`. An empty one stands for every path. */
export interface PathEntry<Value> {
  readonly prefix: string;
  readonly value: Value;
}

/** Finds what belongs to a URL's host. */
export class HostTable<Value> {
  private readonly entries = new Map<string, PathEntry<Value>[]>();

  constructor(patterns: readonly (readonly [pattern: string, value: Value])[]) {
    for (const [pattern, value] of patterns) {
      const { host, prefix } = normalise(pattern)!;
      this.entries.set(host, [{ prefix, value }, ...(this.entries.get(host) ?? [])]);
    }
  }

  /** The best match comes first: an exact host beats a pattern, a longer pattern a shorter one, and then a longer path. */
  get({ host, port, protocol }: URL): PathEntry<Value>[] {
    // A URL leaves out its scheme's usual port, which an entry may state.
    const usualPort = port ? undefined : protocol === 'https:' ? ':443' : ':80';
    const found: PathEntry<Value>[] = [];
    for (let start = 0; start >= 0; start = host.indexOf('.', start + 1)) {
      const names = usualPort ? [host.slice(start) + usualPort, host.slice(start)] : [host.slice(start)];
      const entries = names.flatMap((name) => this.entries.get(name) ?? []);
      found.push(...entries.sort((a, b) => b.prefix.length - a.prefix.length));
    }
    return found;
  }
}
