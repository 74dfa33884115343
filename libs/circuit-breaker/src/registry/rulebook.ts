import { isDeepStrictEqual } from 'node:util';
import { conflictsIn } from '../config/conflicts.js';
import { breakerLabel, type Problems } from '../config/problems.js';
import { merge, MERGED_BY_FIELD } from '../config/resolve.js';
import { NO_RULES, type RuleLayers } from '../config/rules.js';
import type { Layer } from '../config/schema.js';
import type { CallLayers } from '../breaker/call-config.js';

/** Code that depends on a breaker, such as a decorated method. */
export interface Use extends CallLayers {
  /** Names it in messages. */
  readonly user: string;
  readonly hasKey?: boolean;
}

/** The places that options come from. */
export interface Layers {
  /** From `forFeature()`, `register()` and decorators that have their own breaker. */
  readonly added: Map<string, Layer>;
  readonly module: RuleLayers;
  readonly file: RuleLayers;
  /** From `update()`. */
  readonly updates: Map<string, Layer>;
}

/** Where each breaker's options come from, and which code depends on it. */
export class Rulebook {
  readonly added = new Map<string, Layer>();
  layers: Layers = { added: this.added, module: NO_RULES, file: NO_RULES, updates: new Map() };
  /** By breaker, then by user. Interceptors with different options share a user's name. */
  readonly uses = new Map<string, Map<string, Use[]>>();
  /** Breakers that exist even if the app does not name them, and whose limits hold for each key by default. */
  readonly keyed = new Set<string>();

  defines(name: string, { added, module, file } = this.layers): boolean {
    return added.has(name) || module.breakers.has(name) || file.breakers.has(name) || this.keyed.has(name);
  }

  names({ added, module, file } = this.layers): string[] {
    return [...new Set([...module.breakers.keys(), ...file.breakers.keys(), ...added.keys(), ...this.keyed])];
  }

  /** Merges the layers from the weakest to the strongest. */
  optionsOf(name: string, { added, module, file, updates } = this.layers): Layer {
    const entries = [added, module.breakers, file.breakers, updates].map((layer) => layer.get(name));
    const options = merge(module.defaults, file.defaults, ...entries);
    return this.keyed.has(name) ? merge(limitsPerKey(options), options) : options;
  }

  addUse(name: string, use: Use): void {
    const byUser = this.uses.get(name) ?? new Map<string, Use[]>();
    const known = byUser.get(use.user) ?? [];
    if (known.some((each) => isDeepStrictEqual(each, use))) return;
    this.uses.set(name, byUser.set(use.user, [...known, use]));
  }

  usesOf(name: string): readonly Use[] {
    return [...(this.uses.get(name)?.values() ?? [])].flat();
  }

  /** The layers with a new rules file. What it changes in a breaker's entry takes the place of an earlier update. */
  withFile(file: RuleLayers): Layers {
    const layers = { ...this.layers, file };
    const updates = new Map<string, Layer>();
    for (const [name, update] of this.layers.updates) {
      if (!this.defines(name, layers)) continue;
      updates.set(name, unchanged(update, this.layers.file.breakers.get(name), file.breakers.get(name)));
    }
    return { ...layers, updates };
  }
}

function limitsPerKey({ bulkhead, rateLimit }: Layer): Layer {
  return { bulkhead: bulkhead && { perKey: true }, rateLimit: rateLimit && { perKey: true } };
}

/** The part of `update` on which two versions of an entry agree. */
function unchanged(update: object, before: object = {}, after: object = {}): Layer {
  const kept = Object.entries(update).flatMap(([option, value]: [string, unknown]) => {
    const [old, fresh] = [Reflect.get(before, option) as unknown, Reflect.get(after, option) as unknown];
    if (isDeepStrictEqual(old, fresh)) return [[option, value]];
    if (!MERGED_BY_FIELD.has(option) || value === false || fresh === false) return [];
    const fields = unchanged(value as object, old || undefined, fresh || undefined);
    return Object.keys(fields).length === 0 ? [] : [[option, fields]];
  });
  return Object.fromEntries(kept) as Layer;
}

/** Notes the conflicts among a breaker's merged options, and between them and the code that uses it. */
export function checkBreaker(name: string, options: Layer, uses: readonly Use[], problems: Problems): void {
  const label = breakerLabel(name);
  const blame = (option: string, text: string): void => problems.add(text, ['breakers', name, option]);
  const conflicts = conflictsIn(options);
  for (const [option, text] of conflicts) blame(option, `${label}: ${text}.`);
  for (const { user, own, builtIn, hasKey } of uses) {
    if (hasKey && options.targets !== undefined) {
      blame('targets', `${label}: ${user} has a key, but a pool has a circuit per target. Drop one.`);
    }
    if (own === undefined || conflicts.length > 0) continue;
    for (const [option, text] of conflictsIn(merge(builtIn, options, own))) {
      blame(option, `${label}, in ${user}: ${text}.`);
    }
  }
}
