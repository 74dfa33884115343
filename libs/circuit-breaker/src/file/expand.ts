import type { Document, Node, YAMLMap } from 'yaml';
import { show } from '../errors/wording.js';
import { isAlias, isMap, isNode, isScalar, isSeq } from './peer.js';

/** About what a file of the largest size holds when it is written out in full. */
const MOST_VALUES = 250_000;
const MOST_CHARACTERS = 16 * 1024 * 1024;

export interface Expansion {
  /** The top-level keys under which an anchor stands that is used. */
  readonly lenders: ReadonlySet<unknown>;
}

interface Anchor {
  readonly node: Node;
  readonly section: unknown;
  /** Unknown until the end of the node. */
  size?: { readonly values: number; readonly characters: number };
}

export function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.source === '<<' && key.type === 'PLAIN';
}

/**
 * Replaces each alias with the node that it names, and refuses what would be misread. It bounds the size of the
 * result: the parser's own guard counts uses, and would refuse a hundred breakers that share an anchor.
 */
export function expand(document: Document, refuse: (cause: string, node: Node) => never): Expansion {
  const anchors = new Map<string, Anchor>();
  const lenders = new Set<unknown>();
  let section: unknown;
  let values = 0;
  let characters = 0;

  function follow(alias: Node & { source: string }): Node {
    const anchor = anchors.get(alias.source);
    const name = show(`*${alias.source}`);
    if (anchor === undefined) refuse(`the alias ${name} has no anchor above it.`, alias);
    if (anchor.size === undefined) refuse(`the alias ${name} stands inside its own anchor.`, alias);
    values += anchor.size.values;
    characters += anchor.size.characters;
    if (values > MOST_VALUES || characters > MOST_CHARACTERS) {
      refuse('aliases expand the file too far: to over 250,000 values, or 16 MB.', alias);
    }
    lenders.add(anchor.section);
    return anchor.node;
  }

  function walkMap(map: YAMLMap): void {
    const seen = new Set<unknown>();
    for (const pair of map.items) {
      if (map === document.contents) section = pair.key;
      const key = walk(pair.key);
      const value = (pair.value = walk(pair.value));
      if (!isScalar(key)) continue;
      if (!isMergeKey(key)) {
        if (seen.has(key.value)) refuse(`${show(key.value)} is written twice. Keep one.`, key);
        seen.add(key.value);
      } else if (!(isSeq(value) ? value.items : [value]).every(isMap)) {
        refuse('"<<" takes a mapping or a list of mappings, such as *base.', key);
      }
    }
  }

  function walk(node: unknown): unknown {
    if (isAlias(node)) return follow(node);
    if (!isNode(node)) return node;
    const before = { values: values++, characters };
    const anchor: Anchor = { node, section };
    if (node.anchor !== undefined) anchors.set(node.anchor, anchor);

    if (isMap(node)) walkMap(node);
    else if (isSeq(node)) node.items = node.items.map(walk);
    else if (isScalar(node) && typeof node.value === 'string') {
      if (node.value.includes('\uFFFD')) refuse(`${show(node.value)} is not UTF-8. Save the file as UTF-8.`, node);
      characters += node.value.length;
    }
    anchor.size = { values: values - before.values, characters: characters - before.characters };
    return node;
  }

  walk(document.contents);
  return { lenders };
}
