// A kind reaches logs, metrics and pages, so a segment stays only if it looks like a word that a programmer chose.

const MOST_SEGMENTS = 8;
const LONGEST_SEGMENT = 32;
const MOST_BRANCHES = 1000;
const VERB = /^[A-Z-]{1,16}$/;

const FIRST_WORD = '[A-Za-z][a-z]{0,15}';
const NEXT_WORD = '(?:[_-][a-z]{1,16}|[A-Z][a-z]{1,15})';
/** After a dot, a plain word is more often a file's extension or a surname than the name of a method. */
const METHOD = '(?:[a-z]{1,16}(?:[A-Z][a-z]{1,15}){1,2}|get|list|info|search|create|update|delete)';
const NAME = new RegExp(
  `^(?:[_$]?${FIRST_WORD}${NEXT_WORD}{0,3}\\d?|v\\d\\d?(?:\\.\\d|(?:alpha|beta)\\d?)?|(?:${FIRST_WORD}\\.){1,2}${METHOD})$`,
);

/** The kinds that have been seen, as a tree by verb and segment. Walking it spares most requests every pattern. */
class Branch {
  private readonly words = new Map<string, Branch>();
  private id: Branch | undefined = undefined;
  readonly name: string;

  constructor(private readonly parts: readonly string[]) {
    this.name = parts.length === 1 ? `${parts[0]}/` : parts.join('/');
    branches++;
  }

  follow(segment: string): Branch {
    const known = this.words.get(segment);
    if (known !== undefined) return known;
    const mayBeName = segment.length <= LONGEST_SEGMENT && !startsWithDigit(segment);
    if (!mayBeName || !NAME.test(segment)) return (this.id ??= new Branch([...this.parts, ':id']));
    // Joining copies the text. The slice would keep the whole address in memory.
    const word = [...segment].join('');
    const branch = new Branch([...this.parts, word]);
    this.words.set(word, branch);
    return branch;
  }
}

const verbs = new Map<string, Branch>();
let branches = 0;

/** The verb and the path with its ids taken out, such as `GET /products/:id/reviews`. */
export function kindOf(method: string, path: string): string {
  if (branches > MOST_BRANCHES) {
    verbs.clear();
    branches = 0;
  }
  let branch = verbs.get(method) ?? addVerb(method);
  for (let start = 0, end, left = MOST_SEGMENTS; start < path.length && left > 0; start = end + 1) {
    end = path.indexOf('/', start);
    if (end < 0) end = path.length;
    if (end === start) continue;
    branch = branch.follow(path.slice(start, end));
    left--;
  }
  return branch.name;
}

function addVerb(method: string): Branch {
  const verb = String(method).toUpperCase();
  const branch = new Branch([VERB.test(verb) ? `${verb} ` : 'OTHER ']);
  verbs.set(method, branch);
  return branch;
}

function startsWithDigit(text: string): boolean {
  const code = text.charCodeAt(0);
  return code >= 48 && code <= 57;
}
