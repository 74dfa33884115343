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

/** The layers that are replaced while the app runs. */
export interface Layers {
  readonly module: RuleLayers;
  readonly file: RuleLayers;
  /** From `update()`. They beat all others, since they are the latest word. */
  readonly updates: ReadonlyMap<string, Layer>;
}

/** Where each breaker's options come from, and who depends on it. It checks a change whole before anyone applies it. */
export class Rulebook {
  layers: Layers = { module: NO_RULES, file: NO_RULES, updates: new Map() };
  /** From `forFeature()`, `register()` and decorators that have their own breaker. */
  readonly added = new Map<string, Layer>();
  private readonly uses = new Map<string, Use[]>();

  defines(name: string, layers = this.layers): boolean {
    return this.added.has(name) || layers.module.breakers.has(name) || layers.file.breakers.has(name);
  }

  names(layers = this.layers): string[] {
    return [...new Set([...layers.module.breakers.keys(), ...layers.file.breakers.keys(), ...this.added.keys()])];
  }

  optionsOf(name: string, { module, file, updates } = this.layers, added = this.added.get(name)): Layer {
    return merge(
      module.defaults,
      file.defaults,
      added,
      module.breakers.get(name),
      file.breakers.get(name),
      updates.get(name),
    );
  }

  addUse(name: string, use: Use): void {
    // By all that it says and not by its name, which two interceptors with different options share.
    const uses = this.usesOf(name);
    if (!uses.some((known) => isDeepStrictEqual(known, use))) this.uses.set(name, [...uses, use]);
  }

  usedNames(): Iterable<string> {
    return this.uses.keys();
  }

  usesOf(name: string): readonly Use[] {
    return this.uses.get(name) ?? [];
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

export function checkBreaker(name: string, options: Layer, uses: readonly Use[], problems: Problems): void {
  const label = breakerLabel(name);
  const conflicts = conflictsIn(options);
  for (const [option, text] of conflicts) problems.add(`${label}: ${text}.`, ['breakers', name, option]);
  for (const { user, own, builtIn, hasKey } of uses) {
    if (hasKey && options.targets !== undefined) {
      problems.add(`${label}: ${user} has a key, but a pool has a circuit per target. Drop one.`, [
        'breakers',
        name,
        'targets',
      ]);
    }
    if (own === undefined || conflicts.length > 0) continue;
    for (const [option, text] of conflictsIn(merge(builtIn, options, own))) {
      problems.add(`${label}, in ${user}: ${text}.`, ['breakers', name, option]);
    }
  }
}
