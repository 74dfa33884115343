// For each major of Nest: the packages and TypeScript settings that an app made by its `nest new` has.

const everyMajor = {
  declaration: true,
  emitDecoratorMetadata: true,
  experimentalDecorators: true,
  allowSyntheticDefaultImports: true,
  rootDir: 'src',
  outDir: 'dist',
  // The one unusual setting. With `true`, a broken import in our .d.ts files would silently become `any`.
  skipLibCheck: false,
};

const nodeNext = { module: 'nodenext', target: 'ES2023', isolatedModules: true, esModuleInterop: true };

const nest = (major, ...names) => names.map((name) => `@nestjs/${name}@${major}`);

function app(major, { packages, peers, compilerOptions, ...rest }) {
  return {
    ...rest,
    major,
    compilerOptions: { ...everyMajor, ...compilerOptions },
    packages: [...nest(major, 'common', 'core', 'platform-express'), 'rxjs@7', '@types/node@20', ...packages],
    peers: [...nest(major, 'microservices', 'testing'), '@opentelemetry/api@1', 'prom-client@15', 'yaml@2', ...peers],
  };
}

export const MAJORS = [
  app(12, {
    type: 'module',
    compilerOptions: { ...nodeNext, strict: true, strictPropertyInitialization: false, types: ['node'] },
    packages: ['typescript@~6.0', 'reflect-metadata@0.2'],
    peers: ['@nestjs/terminus@12', 'ioredis@6', 'vitest@4'],
    hasVitest: true,
  }),
  app(11, {
    type: 'commonjs',
    compilerOptions: { ...nodeNext, strictNullChecks: true },
    packages: ['typescript@5', 'reflect-metadata@0.2'],
    peers: ['@nestjs/terminus@11', 'ioredis@5', 'jest@30', 'ts-jest@29', '@types/jest@30'],
    hasJest: true,
  }),
  app(10, {
    type: 'commonjs',
    compilerOptions: { module: 'commonjs', moduleResolution: 'node10', target: 'ES2021' },
    packages: ['typescript@~5.4', 'reflect-metadata@0.1'],
    peers: ['@nestjs/terminus@11', 'ioredis@5', 'jest@29', 'ts-jest@29', '@types/jest@29'],
    hasJest: true,
  }),
];

/** A version of each optional peer that its subpath cannot use, and that a Nest 10 app may well have. */
export const OLD_PEERS = [
  '@nestjs/terminus@10',
  '@opentelemetry/api@1.8',
  'axios@0.27',
  'ioredis@4',
  'prom-client@14',
  'yaml@1',
];
