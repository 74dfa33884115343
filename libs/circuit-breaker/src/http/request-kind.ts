// A kind reaches logs, metrics and pages, so a segment stays only if it looks like a word that a programmer chose.

const MOST_SEGMENTS = 8;
const LONGEST_SEGMENT = 32;
const VERB = /^[A-Z-]{1,16}$/;

const FIRST_WORD = '[A-Za-z][a-z]{0,15}';
const NEXT_WORD = '(?:[_-][a-z]{1,16}|[A-Z][a-z]{1,15})';
/** After a dot, a plain word is more often a file's extension or a surname than the name of a method. */
const METHOD = '(?:[a-z]{1,16}(?:[A-Z][a-z]{1,15}){1,2}|get|list|info|search|create|update|delete)';
const NAME = new RegExp(
  `^(?:[_$]?${FIRST_WORD}${NEXT_WORD}{0,3}\\d?|v\\d\\d?(?:\\.\\d|(?:alpha|beta)\\d?)?|(?:${FIRST_WORD}\\.){1,2}${METHOD})$`,
);

/** The verb and the path with its ids taken out, such as `GET /products/:id/reviews`. */
export function kindOf(method: string, path: string): string {
  const verb = String(method).toUpperCase();
  const parts = [VERB.test(verb) ? `${verb} ` : 'OTHER '];
  for (let start = 0, end; start < path.length && parts.length <= MOST_SEGMENTS; start = end + 1) {
    end = path.indexOf('/', start);
    if (end < 0) end = path.length;
    if (end === start) continue;
    const segment = path.slice(start, end);
    parts.push(segment.length <= LONGEST_SEGMENT && NAME.test(segment) ? segment : ':id');
  }
  if (parts.length === 1) parts.push('');
  // Joining copies the text. Adding the slices up would keep the whole address in memory.
  return parts.join('/');
}
