import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const source = join(import.meta.dirname, 'libs/circuit-breaker/src');

export default defineConfig({
  resolve: { alias: [{ find: /^nestjs-firebreak(\/\w+)?$/, replacement: `${source}$1/index.ts` }] },
  // The root tsconfig does not cover the specs.
  oxc: {
    decorator: { legacy: true, emitDecoratorMetadata: true },
    assumptions: { setPublicClassFields: true },
    typescript: { removeClassFieldsWithoutInitializer: true },
  },
  test: {
    testTimeout: 30_000,
    hookTimeout: 30_000,
    setupFiles: ['test/support/setup.ts'],
    projects: [
      {
        extends: true,
        test: {
          name: 'node',
          include: ['{libs,test}/**/*.spec.ts'],
          exclude: ['test/{services,installed}/**'],
          isolate: false,
          // Many specs wait for a socket or a child process.
          maxWorkers: availableParallelism() + 1,
        },
      },
      { extends: true, test: { name: 'services', include: ['test/services/**/*.spec.ts'], fileParallelism: false } },
    ],
  },
});
