import { join } from 'node:path';
import ts from 'typescript';

const ROOT = join(import.meta.dirname, '../..');

/** Type-checks each example as a module of its own, under the repository's tsconfig.json. */
export function exampleProblems(examples) {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, ROOT);
  Object.assign(options, { noEmit: true, pathsBasePath: ROOT, moduleDetection: ts.ModuleDetectionKind.Force });

  // These files exist only for the compiler. Their place gives them the repository's packages.
  const files = new Map(examples.map((example, n) => [join(ROOT, `docs/example-${n}.ts`), example]));
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => files.get(join(path))?.code ?? ts.sys.readFile(path);
  const program = ts.createProgram([...files.keys()], options, host);

  return [...files].flatMap(([path, { page, line }]) => {
    const file = program.getSourceFile(path);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((error) => ({
      page,
      line: line + file.getLineAndCharacterOfPosition(error.start ?? 0).line,
      message: `TS${error.code} ${ts.flattenDiagnosticMessageText(error.messageText, '\n')}`,
    }));
  });
}
