/** An optional `*.`, a name or an address, and an optional port. */
const PATTERN = /^(\*\.)?(\[[\da-f:.]+\]|[^\s*/\\@?#:]+)(?::(\d+))?$/i;

/** The pattern as `URL` spells hosts, with a leading dot for `*.`. It is `undefined` if the text is no pattern. */
function normalise(pattern: string): string | undefined {
  const [, wildcard, name, port] = PATTERN.exec(pattern) ?? [];
  const url = `http://${name}:${port ?? ''}`;
  if (name === undefined || name.startsWith('.') || !URL.canParse(url)) return undefined;
  return `${wildcard ? '.' : ''}${new URL(url).hostname}${port ? `:${Number(port)}` : ''}`;
}

export function isHostPattern(text: string): boolean {
  return normalise(text) !== undefined;
}

/** Finds what belongs to a URL's host. An exact host beats a pattern, and a longer pattern beats a shorter one. */
export class HostTable<Value> {
  private readonly values: Map<string, Value>;

  constructor(entries: readonly (readonly [pattern: string, value: Value])[]) {
    this.values = new Map(entries.map(([pattern, value]) => [normalise(pattern)!, value]));
  }

  get({ host, port, protocol }: URL): Value | undefined {
    const { values } = this;
    if (values.size === 0) return undefined;
    // A URL leaves out its scheme's usual port, which an entry may state.
    const usualPort = port ? '' : protocol === 'https:' ? ':443' : ':80';
    for (let start = 0; start >= 0; start = host.indexOf('.', start + 1)) {
      const suffix = host.slice(start);
      const value = values.get(suffix + usualPort) ?? values.get(suffix);
      if (value !== undefined) return value;
    }
    return undefined;
  }
}
