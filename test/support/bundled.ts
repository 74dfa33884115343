import { buildSync } from 'esbuild';
import { basename, resolve } from 'node:path';

/**
 * Compiles a script with the library into one file for Node to run, and returns its path. A process that loads the
 * sources through tsx takes over a second longer to start.
 */
export function bundled(script: string): string {
  // Inside the project, so that Node finds the packages.
  const outfile = resolve('dist/specs', `${basename(script, '.ts')}.mjs`);
  buildSync({ entryPoints: [script], outfile, bundle: true, packages: 'external', platform: 'node', format: 'esm' });
  return outfile;
}
