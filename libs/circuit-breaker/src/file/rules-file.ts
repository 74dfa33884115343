import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { Duration } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import type { RulesSource } from '../config/rules-source.js';
import { group } from '../config/schema.js';
import { duration } from '../config/values.js';
import { FileDocument } from './document.js';
import { refuseIfCutShort } from './half-written.js';
import { readText } from './read-text.js';
import { watchSettled } from './watch.js';

/** How `rulesFile()` follows its file. */
export interface RulesFileOptions {
  /** How long the file must stay unchanged before it is read. Default: `'250ms'`. */
  settleFor?: Duration;
}

const EXPECTED_PATH = 'expected the path of a YAML or JSON file';
const argumentsSchema = z.object({
  path: z.string(EXPECTED_PATH).min(1, EXPECTED_PATH),
  options: group({ settleFor: duration().refine((ms) => ms <= 60_000, 'expected at most a minute') }),
});

/**
 * Rules from a YAML or JSON file, for the module's `rules` option. They reload when the file changes. A faulty file
 * fails the boot; later it is logged, and the last good rules stay. A relative path starts at the working directory.
 */
export function rulesFile(path: string | URL, options: RulesFileOptions = {}): RulesSource {
  const given = { path: typeof path === 'object' && path?.href ? fileURLToPath(path.href) : path, options };
  const parsed = parseOrThrow(argumentsSchema, given, 'rulesFile()');
  const file = resolve(parsed.path);
  return {
    read(inForce) {
      const text = readText(file);
      // As at the watcher's first look, just after the boot.
      if (inForce instanceof FileDocument && inForce.text === text) return inForce;
      const document = new FileDocument(file, text);
      if (inForce instanceof FileDocument) refuseIfCutShort(document, inForce);
      return document;
    },
    watch: (changed) => watchSettled(file, parsed.options.settleFor ?? 250, changed),
  };
}
