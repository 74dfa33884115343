export default {
  rootDir: '../..',
  roots: ['<rootDir>/libs', '<rootDir>/test/testing-kit'],
  testMatch: ['**/*.jest.ts'],
  testTimeout: 30_000,
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  moduleNameMapper: {
    '^nestjs-firebreak$': '<rootDir>/libs/circuit-breaker/src/index.ts',
    '^nestjs-firebreak/(\\w+)$': '<rootDir>/libs/circuit-breaker/src/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
};
