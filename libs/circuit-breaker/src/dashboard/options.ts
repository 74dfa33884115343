import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import { z } from 'zod';
import { Problems } from '../config/problems.js';
import { group } from '../config/schema.js';
import { callback, flag } from '../config/values.js';

/** Where the dashboard is served, to whom, and what they may do. It needs either `guards` or `public: true`. */
export interface DashboardOptions {
  /** The page's path, below the app's global prefix. Default: `'breakers'`. */
  path?: string;
  /** Guards for the page, its assets, the API and the controls, as in `@UseGuards()`. Default: none. */
  guards?: readonly (Type<CanActivate> | CanActivate)[];
  /** Says outright that the dashboard needs no guards of its own. The app's global guards still run. Default: `false`. */
  public?: boolean | string;
  /** Lets viewers force open, force closed and reset. Default: `false`. */
  controls?: boolean | string;
  /** Modules that export what the guards inject. Default: none. */
  imports?: ModuleMetadata['imports'];
  /** Decorators for the dashboard's controller, such as the `Roles('admin')` that a guard reads. Default: none. */
  decorators?: readonly ClassDecorator[];
}

export type DashboardSettings = Required<Omit<DashboardOptions, 'public' | 'controls'>> & { controls: boolean };

export const SETTINGS = Symbol('dashboard settings');
export const OWNER = 'CircuitBreakerDashboardModule.forRoot()';

const EXPECTED_PATH = "expected a plain path of its own, such as 'breakers' or 'admin/breakers'";
const PLAIN_PATH = /^\/?([\w~-][\w.~-]*\/)*[\w~-][\w.~-]*\/?$/;

const guard = z.custom<Type<CanActivate> | CanActivate>(
  (value) => typeof value === 'function' || typeof Object(value).canActivate === 'function',
  'expected a guard: a class, or an object with canActivate()',
);

const schema = group({
  path: z.string(EXPECTED_PATH).trim().regex(PLAIN_PATH, EXPECTED_PATH),
  guards: z.array(guard, 'expected a list of guards, such as [AdminGuard]'),
  public: flag,
  controls: flag,
  imports: z.array(z.any(), 'expected a list of modules'),
  decorators: z.array(callback<ClassDecorator>('expected a decorator'), 'expected a list of decorators'),
});

/** Throws a setup error with every mistake in the options. */
export function settingsFrom(options: DashboardOptions = {}): DashboardSettings {
  const problems = new Problems();
  const parsed = problems.parse(schema, options, OWNER);
  problems.throwIfAny();
  const { path = 'breakers', guards = [], public: isPublic, controls = false, imports = [], decorators = [] } = parsed!;
  if (guards.length === 0 && !isPublic) {
    problems.add(
      `${OWNER}: without guards, anyone could see your dependencies, their keys and their targets. ` +
        'Pass guards: [YourGuard], or public: true if something else keeps strangers out.',
    );
  }
  if (guards.length > 0 && isPublic) problems.add(`${OWNER}: guards and public: true contradict each other. Keep one.`);
  problems.throwIfAny();
  return { path: path.replace(/^\/|\/$/g, ''), guards, controls, imports, decorators };
}
