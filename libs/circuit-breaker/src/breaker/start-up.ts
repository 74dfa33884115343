import type { LoggerService } from '@nestjs/common';
import { z } from 'zod';
import { show } from '../errors/wording.js';
import type { Rules } from '../options/options.js';
import { Problems } from '../options/problems.js';
import type { RulesDocument, RulesSource } from '../options/rules-source.js';
import { NO_RULES, parseRules } from '../options/rules.js';
import { group } from '../options/schema.js';
import type { Catalog } from './catalog.js';
import type { Runtime } from './runtime.js';
import type { SharedState } from './shared-state.js';

/** What `CircuitBreakerModule.forRoot()` takes. */
export interface CircuitBreakerModuleOptions extends Rules {
  /** Rules that reload while the app runs, from `rulesFile()`. They beat `defaults` and `breakers`. Default: none. */
  rules?: RulesSource;
  /** Shares verdicts between instances, from `redisState()`. Default: each instance judges alone. */
  sharedState?: SharedState;
  /** Where state changes and faults are logged. `false`: nowhere. Default: Nest's `Logger`. */
  logger?: LoggerService | false;
}

function having<T>(method: string, expected: string): z.ZodType<T> {
  return z.custom<T>(
    (value) => typeof Object(value)[method] === 'function' && !Array.isArray(value),
    `expected ${expected}`,
  );
}

const schema = group({
  defaults: z.unknown(),
  breakers: z.unknown(),
  rules: having<RulesSource>('watch', "rulesFile(path), from 'nestjs-firebreak/file'"),
  sharedState: having<SharedState>('join', "redisState(client), from 'nestjs-firebreak/redis'"),
  logger: z.union([z.literal(false), having<LoggerService>('warn', 'a Nest LoggerService, or false')]),
});

/**
 * Applies an app's options. `declareUsers` adds the code that depends on them, so that all mistakes are thrown at once.
 * Nothing that needs closing starts unless all is well.
 */
export function startUp(
  runtime: Runtime,
  catalog: Catalog,
  options: unknown,
  declareUsers?: (problems: Problems) => void,
): void {
  const problems = new Problems();
  const { rules, sharedState, logger } = problems.parse(schema, options, 'Module options') ?? {};
  const { defaults, breakers } = Object(options) as Rules;
  const module = parseRules({ defaults, breakers }, 'Module options', problems);
  if (logger !== undefined) runtime.log.logger = logger;

  const document = rules?.read();
  const inFile = new Problems();
  const file = document === undefined ? NO_RULES : parseRules(document.rules, 'Rules', inFile);
  if (document !== undefined) locate(inFile, document, problems);

  catalog.isStarting = true;
  catalog.book.layers = { ...catalog.book.layers, module, file };
  declareUsers?.(problems);
  catalog.change(catalog.book.layers, problems);
  problems.throwIfAny();
  catalog.isStarting = false;

  if (rules !== undefined) runtime.cleanups.add(rules.watch(() => reload(runtime, catalog, rules)));
  runtime.fleet = sharedState?.join(runtime);
}

/** Copies the problems, each with its place in the document. */
function locate(problems: Problems, document: RulesDocument, into = new Problems()): Problems {
  for (const { path, text } of problems.found) into.add(`${document.locate(path)}: ${text}`);
  return into;
}

function reload(runtime: Runtime, catalog: Catalog, rules: RulesSource): void {
  try {
    const problems = new Problems();
    const document = rules.read();
    catalog.change(catalog.book.withFile(parseRules(document.rules, 'Rules', problems)), problems);
    locate(problems, document).throwIfAny();
    runtime.log.write('log', `Rules reloaded from ${document.locate([])}`);
  } catch (error) {
    runtime.log.write(
      'error',
      `Rules not reloaded; the last good ones stay. ${(error as Error)?.message ?? show(error)}`,
    );
  }
}
