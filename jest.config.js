const swc = {
  jsc: {
    target: 'es2022',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
  },
};

const shared = {
  roots: ['<rootDir>/libs', '<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    '^nestjs-firebreak$': '<rootDir>/libs/circuit-breaker/src/index.ts',
    '^nestjs-firebreak/(\\w+)$': '<rootDir>/libs/circuit-breaker/src/$1/index.ts',
    // Fastify requires version 9, which is ESM alone, and Jest cannot require that.
    '^path-to-regexp$': '<rootDir>/node_modules/path-to-regexp',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  // Promise jobs and ticks are no clocks, and sockets need them.
  fakeTimers: { doNotFake: ['nextTick', 'queueMicrotask'] },
};

export default {
  testTimeout: 30_000,
  // Jest's default leaves one core idle, and many specs wait for a socket or a child process.
  maxWorkers: '100%',
  projects: [
    {
      ...shared,
      displayName: 'node',
      testMatch: ['**/*.spec.ts'],
      testPathIgnorePatterns: ['/node_modules/', '<rootDir>/test/(services|installed)/'],
    },
    { ...shared, displayName: 'services', testMatch: ['<rootDir>/test/services/**/*.spec.ts'] },
  ],
};
