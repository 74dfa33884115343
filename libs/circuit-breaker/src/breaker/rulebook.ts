import { isDeepStrictEqual } from 'node:util';
import { conflictsIn } from '../options/conflicts.js';
import { breakerLabel, type Problems } from '../options/problems.js';
import { merge } from '../options/resolve.js';
import { NO_RULES, type RuleLayers } from '../options/rules.js';
import type { Layer } from '../options/schema.js';
import type { SiteOptions } from './site.js';

/** Code that depends on a breaker, such as a decorated method. */
export interface Use extends SiteOptions {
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
  private readonly uses = new Map<string, Map<string, Use>>();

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
    this.uses.set(name, (this.uses.get(name) ?? new Map<string, Use>()).set(use.user, use));
  }

  usedNames(): Iterable<string> {
    return this.uses.keys();
  }

  usesOf(name: string): Use[] {
    return [...(this.uses.get(name)?.values() ?? [])];
  }

  /** The layers with a new rules file, whose changes take the place of earlier updates to the same options. */
  withFile(file: RuleLayers): Layers {
    const before = this.layers.file;
    const inFile = ({ defaults, breakers }: RuleLayers, name: string): Layer => merge(defaults, breakers.get(name));
    const updates = [...this.layers.updates].map(([name, update]): [string, Layer] => {
      const [old, fresh] = [inFile(before, name), inFile(file, name)];
      const kept = Object.entries(update).filter(([key]) =>
        isDeepStrictEqual(old[key as keyof Layer], fresh[key as keyof Layer]),
      );
      return [name, Object.fromEntries(kept)];
    });
    const layers = { ...this.layers, file };
    return { ...layers, updates: new Map(updates.filter(([name]) => this.defines(name, layers))) };
  }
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
