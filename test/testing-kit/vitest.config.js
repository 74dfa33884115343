import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

const source = join(import.meta.dirname, '../../libs/circuit-breaker/src');

export default defineConfig({
  root: import.meta.dirname,
  cacheDir: '../../node_modules/.vite',
  resolve: { alias: [{ find: /^nestjs-firebreak(\/\w+)?$/, replacement: `${source}$1/index.ts` }] },
  // The root tsconfig does not cover test/.
  oxc: { decorator: { legacy: true, emitDecoratorMetadata: true } },
  test: { include: ['*.vitest.ts'], testTimeout: 30_000 },
});
