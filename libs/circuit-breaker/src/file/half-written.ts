// YAML that stops short often still parses, with breakers missing or `30s` read as `3`.
import type { FileDocument } from './document.js';

/** YAML's mark for the end of a document. */
const END_MARK = /^\.\.\.[ \t]*(#.*)?$/m;

/** Throws where the document in force shows that the new one has lost its end. */
export function refuseIfCutShort(document: FileDocument, inForce: FileDocument): void {
  const { text, rules } = document;
  const refuse = (sign: string): never => document.refuse(`the file looks half-written: ${sign}`, text.length);

  if (END_MARK.test(inForce.text) && !END_MARK.test(text)) {
    refuse('it has lost the "..." on its last line. Put that back.');
  }
  const isStartOfOld = inForce.text.endsWith('\n') && inForce.text.startsWith(text);
  if (isStartOfOld && !text.endsWith('\n') && !/^\s*(#|\n)/.test(inForce.text.slice(text.length))) {
    refuse('it stops in the middle of a line. If it is whole, end it with a line break.');
  }
  if (hasOnlyHeadings(rules) && !hasOnlyHeadings(inForce.rules)) {
    refuse('it has a heading and no rules. To have none, write {}.');
  }
}

/** Whether a rewrite may be one that its writer has yet to finish. */
export function mayBeUnfinished(text: string, before: string): boolean {
  return text.split('\n').length < before.split('\n').length || (before.endsWith('\n') && !text.endsWith('\n'));
}

function hasOnlyHeadings(rules: unknown): boolean {
  const sections = Object.values(Object(rules));
  return sections.length > 0 && sections.every((section) => section === null);
}
