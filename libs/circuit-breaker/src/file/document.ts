import { distance } from 'fastest-levenshtein';
import type { Document, Node } from 'yaml';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { RulesDocument } from '../config/rules-source.js';
import { expand, isMergeKey, type Expansion } from './expand.js';
import { isMap, isNode, isScalar, isSeq, LineCounter } from './peer.js';
import { parseDocuments } from './syntax.js';

/** Top-level keys that hold no rules: an editor's `$schema`, and places for anchors. */
export const SPARE_KEYS = /^(\$schema|anchors|x-.*|\..*)$/;

const SECTIONS = ['defaults', 'breakers'];
const TEXT_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|((?<!:)\/\/.*|\/\*[\s\S]*?(?:\*\/|$))/g;

/** One version of a rules file. Making one throws if the text is not one sound YAML or JSON document. */
export class FileDocument implements RulesDocument {
  readonly rules: unknown;
  /** Whether the whole document is inside `{ }`, as JSON is. */
  readonly isBracketed: boolean;
  private readonly lines = new LineCounter();
  private readonly root: unknown;

  constructor(
    private readonly file: string,
    readonly text: string,
  ) {
    const document = this.parse();
    const expansion = expand(document, (cause, node) => this.refuse(cause, node.range?.[0]));
    this.root = document.contents;
    this.isBracketed = isMap(this.root) && this.root.flow === true;
    if (isMap(this.root)) {
      this.root.items = this.root.items.filter(({ key }) => !isSpare(key, expansion));
      if (this.root.items.length === 0 && !this.isBracketed) this.refuseAsEmpty();
    }
    this.rules = document.toJS();
  }

  /** The line of the deepest part of `path` that the file has. */
  locate(path: readonly PropertyKey[]): string {
    if (path.length === 0) return this.file;
    let node = this.root;
    let offset: number | undefined;
    for (const step of path) {
      const entry = entryOf(node, step);
      if (entry === undefined) break;
      offset = entry.key.range?.[0];
      node = entry.value;
    }
    return this.at(offset);
  }

  refuse(cause: string, offset?: number): never {
    throw new CircuitBreakerSetupError(`${this.at(offset)}: ${cause}`);
  }

  private at(offset: number | undefined): string {
    return offset === undefined ? this.file : `${this.file}:${this.lineAt(offset)}`;
  }

  /** A fault at the very end belongs to the last line, and not to the empty one after it. */
  private lineAt(offset: number): number {
    return this.lines.linePos(Math.min(offset, this.text.length - 1)).line;
  }

  private parse(): Document {
    // JSON is YAML, but for the comments that editors allow in it. Blanking them keeps every offset.
    const text = /\.jsonc?$/i.test(this.file)
      ? this.text.replace(TEXT_OR_COMMENT, (all, comment?: string) => comment?.replace(/[^\n]/g, ' ') ?? all)
      : this.text;
    const documents = parseDocuments(text, this.lines, (cause, offset) => this.refuse(cause, offset));
    for (const { errors, warnings } of documents) {
      // Later faults are mostly echoes of the first. A warning, such as of an unknown tag, means a misread value.
      const fault = errors[0] ?? warnings[0];
      if (fault !== undefined) this.refuseSyntax(fault.message, fault.pos[0]);
    }
    const [first, second] = documents.filter(
      ({ contents }) => (isScalar(contents) ? contents.value : contents) !== null,
    );
    if (first === undefined) this.refuseAsEmpty();
    if (second !== undefined) this.refuse('a second document begins. Remove the "---" before it.', second.range[0]);
    return first;
  }

  /** The parser's words are often obscure without the text that they are about. */
  private refuseSyntax(message: string, offset: number): never {
    const line = this.text.split('\n')[this.lineAt(offset) - 1]!;
    this.refuse(`cannot read ${show(line.trim())}: ${message.slice(0, 200).replace(/\s+/g, ' ')}.`, offset);
  }

  private refuseAsEmpty(): never {
    this.refuse('the file is empty of rules. To have none, write {}.');
  }
}

/** Any key may hold anchors that the rules use, unless it looks like a misspelt section. */
function isSpare(key: unknown, { lenders }: Expansion): boolean {
  const name = isScalar(key) ? String(key.value) : '';
  if (SECTIONS.some((section) => distance(section, name.toLowerCase()) <= 2)) return false;
  return SPARE_KEYS.test(name) || (lenders.has(key) && !isMergeKey(key));
}

/** A mapping's own entries beat those that it merges. */
function entryOf(node: unknown, step: PropertyKey): { key: Node; value: unknown } | undefined {
  if (isSeq(node)) {
    const item = node.items[Number(step)];
    return isNode(item) ? { key: item, value: item } : undefined;
  }
  if (!isMap(node)) return undefined;
  const own = node.items.find(({ key }) => isScalar(key) && key.value === step);
  if (own !== undefined) return { key: own.key as Node, value: own.value };
  return node.items
    .filter(({ key }) => isMergeKey(key))
    .flatMap(({ value }) => (isSeq(value) ? value.items : [value]))
    .map((merged) => entryOf(merged, step))
    .find((entry) => entry !== undefined);
}
