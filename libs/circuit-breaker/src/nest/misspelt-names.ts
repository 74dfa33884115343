// Any name may be defined in `breakers`, so a misspelt `Class.method` is an idle breaker, whose options never apply.
import type { Type } from '@nestjs/common';
import { minBy } from 'es-toolkit/array';
import { distance } from 'fastest-levenshtein';
import { breakerLabel } from '../config/problems.js';
import { processWide } from '../errors/brand.js';
import { show } from '../errors/wording.js';
import type { CircuitBreakerRegistry } from '../registry/registry.js';
import { methodLabel } from './protected-methods.js';
import { protectionsOf } from './protection.js';

/** A class that is loaded later may be named much like one that is known, so only a slip of the keys counts. */
const MOST_EDITS = 2;

/** Each `Class.method` of the process that has its own breaker, also in classes that no app has loaded yet. */
export const ownBreakerNames = processWide('own-breaker-names', () => new Set<string>());

/** Warns of each unused name that has a protected class but none of its methods, or nearly spells a method's breaker. */
export function warnOfMisspeltNames({ catalog: { book }, runtime }: CircuitBreakerRegistry, classes: Set<Type>): void {
  const known = [...classes].flatMap(ownBreakersOf);
  for (const name of book.names()) {
    const [, label, className, method] = /^(([\w$]+)\.([\w$]+))(?:#\d+)?$/.exec(name) ?? [];
    if (label === undefined || book.uses.has(name) || ownBreakerNames.has(label)) continue;
    // Code may ask the registry for a breaker that is named after a real method.
    if ([...classes].some((type) => type.name === className && method! in type.prototype)) continue;
    const edits = (other: string): number => distance(label.toLowerCase(), other.toLowerCase());
    const candidates = known.filter((other) => other.startsWith(`${className}.`) || edits(other) <= MOST_EDITS);
    const nearest = minBy(candidates, edits);
    if (nearest === undefined) continue;
    const line = `${breakerLabel(name)} is defined, but no method has that name, so its options apply to none.`;
    runtime.log.write('warn', `${line} Did you mean ${show(nearest)}?`);
  }
}

function ownBreakersOf({ prototype }: Type): string[] {
  return protectionsOf(prototype)
    .filter(({ wrappers }) => wrappers.some(({ breaker }) => breaker !== undefined && breaker.name === undefined))
    .map(({ method }) => methodLabel(prototype, method));
}
