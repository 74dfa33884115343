// Shared by specs that load rules from real files.
import { afterEach } from '@jest/globals';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CircuitBreakerRegistry, type CircuitBreakerModuleOptions } from 'nestjs-firebreak';
import { rulesFile } from 'nestjs-firebreak/file';

const cleanups: (() => unknown)[] = [];

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'rules-'));
  cleanups.push(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function fileWith(content: string | Buffer, name = 'rules.yaml') {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

export function recordingLogger() {
  const logs: string[] = [];
  const errors: string[] = [];
  const logger = { log: (line) => logs.push(line), error: (line) => errors.push(line), warn() {} };
  return { logger, logs, errors };
}

/** A registry that follows the file, with what it logs. */
export function following(path: string, options: CircuitBreakerModuleOptions = {}, settleFor = 10) {
  const { logger, logs, errors } = recordingLogger();
  const registry = new CircuitBreakerRegistry({ ...options, rules: rulesFile(path, { settleFor }), logger });
  cleanups.push(() => registry.close());
  return { registry, logs, errors };
}

/** Each breaker's merged options, by name. */
export function optionsIn(registry: CircuitBreakerRegistry) {
  return Object.fromEntries([...registry.runtime.cores].map(([name, { options }]) => [name, options]));
}

export function load(content: string | Buffer, name?: string) {
  return optionsIn(following(fileWith(content, name)).registry);
}
