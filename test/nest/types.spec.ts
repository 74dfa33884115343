import { expect, it } from '@jest/globals';
import { createRequire } from 'node:module';

// `import` would first scan all of the compiler for its exports.
const ts = createRequire(import.meta.url)('typescript');

it("ordinary users' code compiles, and a synchronous method does not", () => {
  const config = ts.getParsedCommandLineOfConfigFile('test/nest/types/tsconfig.json', {}, ts.sys);
  const program = ts.createProgram(config.fileNames, config.options);
  // The library's own files are left to `npm run typecheck`.
  const errors = config.fileNames.flatMap((name) => ts.getPreEmitDiagnostics(program, program.getSourceFile(name)));
  expect(config.fileNames).not.toEqual([]);
  expect(ts.formatDiagnostics(errors, ts.createCompilerHost(config.options))).toBe('');
}, 120_000);
