// Builds the package twice: Jest suites of Nest 10 and 11 apps need CommonJS, and those of Nest 12 apps need ESM.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import './build-dashboard.mjs';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

for (const [folder, config] of [
  ['dist/esm', 'tsconfig.lib.json'],
  ['dist/cjs', 'tsconfig.cjs.json'],
]) {
  rmSync(folder, { recursive: true, force: true });
  execFileSync(process.execPath, [tsc, '-p', `libs/circuit-breaker/${config}`], { stdio: 'inherit' });
}
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
