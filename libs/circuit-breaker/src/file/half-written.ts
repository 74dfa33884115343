import type { FileDocument } from './document.js';

/** YAML's mark for the end of a document. */
const END_MARK = /^\.\.\.[ \t]*(#.*)?$/m;

/**
 * YAML that stops short often still parses, with breakers missing or `40s` read as `4`. So a new version must end as
 * the one in force does: with the end mark, or with a line break. JSON is known to be whole by its closing bracket.
 */
export function refuseIfCutShort(document: FileDocument, inForce: FileDocument): void {
  const { text } = document;
  if (document.isBracketed || END_MARK.test(text)) return;
  const refuse = (ending: string): never =>
    document.refuse(`the file looks half-written. If it is whole, end it with ${ending}, as before.`, text.length);
  if (END_MARK.test(inForce.text)) refuse('a "..." line');
  if (inForce.text.endsWith('\n') && !text.endsWith('\n')) refuse('a line break');
}
