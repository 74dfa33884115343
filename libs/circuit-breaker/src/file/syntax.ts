import type { CST, Document, LineCounter } from 'yaml';
import { Composer, Lexer, Parser } from './peer.js';

/** Rules need about six levels. */
const MOST_LEVELS = 100;
/** More than the densest rules that fit in a file of the largest size. */
const MOST_SEPARATORS = 250_000;
const SEPARATORS = new Set([',', ':', '-', '?', '---', '...']);

type Refuse = (cause: string, offset: number) => never;

/** The text's YAML documents, with their errors. Junk must not block the app for much longer than rules would. */
export function parseDocuments(text: string, lines: LineCounter, refuse: Refuse): Document.Parsed[] {
  const composer = new Composer({
    merge: true,
    // A breaker named 007 keeps its name.
    stringKeys: true,
    // The parser's own check takes quadratic time; `expand` does it instead.
    uniqueKeys: false,
  });
  const tokens = [...tokensOf(text, lines, refuse)];
  // The composer makes an Error for every fault, and capturing their stacks would take most of its time.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return [...composer.compose(tokens, true, text.length)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Ends at the first token that has no place in any document. */
function* tokensOf(text: string, lines: LineCounter, refuse: Refuse): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  let separators = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    if (parser.stack.length > MOST_LEVELS) refuse('the file nests about 100 levels deep, or more.', parser.offset);
    if (SEPARATORS.has(lexeme) && ++separators > MOST_SEPARATORS) {
      refuse('the file has over 250,000 separators, such as ":" and ",".', parser.offset);
    }
  }
  yield* parser.end();
}
