import { distance } from 'fastest-levenshtein';
import { inspect } from 'node:util';

/**
 * Any value on one short line. Control characters are escaped, so a user's text cannot forge a log line, and a URL
 * loses its user and password.
 */
export function show(value: unknown): string {
  if (typeof value === 'string') {
    const text = withoutLogins(value);
    return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
  }
  // Shortened last, because a cut inside a password would hide that it is one.
  const text = withoutLogins(inspect(value, { breakLength: Infinity, depth: 1, maxArrayLength: 10 }));
  return (text.length > 1000 ? `${text.slice(0, 1000)}…` : text).replace(/\s*\n\s*/g, ' ');
}

function withoutLogins(text: string): string {
  return text.replace(/\/\/[^/\s]*@/g, '//');
}

/** ` Did you mean "x"?` for the nearest of `known`, or nothing if none is near. */
export function suggest(name: string, known: Iterable<string>): string {
  const wanted = String(name).slice(0, 200).toLowerCase();
  let nearest: string | undefined;
  let least = Math.max(3, wanted.length / 2);
  for (const candidate of known) {
    const lower = candidate.toLowerCase();
    const edits = Math.min(distance(wanted, lower), wanted.includes(lower) || lower.includes(wanted) ? 2 : Infinity);
    if (edits < least) [nearest, least] = [candidate, edits];
  }
  return nearest === undefined ? '' : ` Did you mean ${show(nearest)}?`;
}

export function unknownBreaker(name: string, known: readonly string[]): string {
  const listed = known.length === 0 ? ' No breaker is defined.' : ` Defined: ${show(known)}.`;
  return `There is no breaker named ${show(name)}.${suggest(name, known) || listed}`;
}
