import type { LoggerService } from '@nestjs/common';
import { z } from 'zod';
import type { Flag, Rules } from '../config/options.js';
import { Problems } from '../config/problems.js';
import type { RulesSource } from '../config/rules-source.js';
import { NO_RULES, parseRules } from '../config/rules.js';
import { group } from '../config/schema.js';
import { flag } from '../config/values.js';
import type { Catalog } from './catalog.js';
import { LiveRules } from './live-rules.js';
import type { Runtime } from '../breaker/runtime.js';
import type { SharedState } from './shared-state.js';

/** What `CircuitBreakerModule.forRoot()` takes. */
export interface CircuitBreakerModuleOptions extends Rules {
  /** Rules that reload while the app runs, from `rulesFile()`. They beat `defaults` and `breakers`. Default: none. */
  rules?: RulesSource;
  /** Shares verdicts between instances, from `redisState()`. Default: each instance judges alone. */
  sharedState?: SharedState;
  /** Where state changes and faults are logged. `false`: nowhere. Default: Nest's `Logger`. */
  logger?: LoggerService | false;
  /**
   * Adds exception filters that set `Retry-After` and give errors their transport's form. With `false`,
   * `CircuitBreakerExceptionFilter` can do the job where you bind it. Default: `true`.
   */
  mapErrors?: Flag;
}

/** Validates an object from another library by one of its methods. */
export function having<T>(method: string, expected: string): z.ZodType<T> {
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
  mapErrors: flag,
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
): { mapErrors: boolean } {
  const problems = new Problems();
  const { rules, sharedState, logger, mapErrors = true } = problems.parse(schema, options, 'Module options') ?? {};
  const { defaults, breakers } = Object(options) as Rules;
  const module = parseRules({ defaults, breakers }, 'Module options', problems);
  if (logger !== undefined) runtime.log.logger = logger;

  const live = rules && new LiveRules(runtime, catalog, rules);
  const file = live?.readAtBoot(problems) ?? NO_RULES;

  catalog.isStarting = true;
  const layers = (catalog.book.layers = { ...catalog.book.layers, module, file });
  declareUsers?.(problems);
  for (const conflict of catalog.problemsWith(layers)) problems.add(live?.place(conflict, file) ?? conflict.text);
  problems.throwIfAny();
  catalog.commit(layers);
  catalog.isStarting = false;

  runtime.fleet = sharedState?.join(runtime, catalog);
  if (live !== undefined) runtime.cleanups.add(live.watch());
  return { mapErrors };
}
