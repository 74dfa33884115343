import js from '@eslint/js';
import { defineConfig, includeIgnoreFile } from 'eslint/config';
import globals from 'globals';
import { join } from 'node:path';
import ts from 'typescript-eslint';

const SOURCE = 'libs/circuit-breaker/src';
const LAYERS = [
  'errors',
  'config',
  'timers',
  'classify',
  'circuit',
  'limits',
  'admission',
  'fallback',
  'metrics',
  'breaker',
  'pipeline',
  'adapters',
  'registry',
  'nest',
];
const SUBPATHS = ['terminus', 'testing', 'file', 'prometheus', 'otel', 'dashboard', 'redis', 'http'];

/** A folder imports only the layers before it, and no subpath imports another. */
function importDirection(folder) {
  const later = LAYERS.includes(folder) ? LAYERS.slice(LAYERS.indexOf(folder) + 1) : [];
  const barred = [...later, ...SUBPATHS].filter((other) => other !== folder);
  const patterns = [
    {
      regex: `^((\\.\\./)+((${barred.join('|')})/|index\\.js)|nestjs-firebreak)`,
      message: `${folder}/ may import only the layers before it: ${LAYERS.join(' < ')} < subpaths.`,
    },
  ];
  if (folder === 'circuit') patterns.push({ regex: '^(@nestjs/|node:|rxjs)', message: 'circuit/ does no I/O.' });
  return {
    files: [`${SOURCE}/${folder}/**/*.ts`],
    ignores: ['**/*.spec.ts'],
    rules: { 'no-restricted-imports': ['error', { patterns }] },
  };
}

export default defineConfig(
  includeIgnoreFile(join(import.meta.dirname, '.gitignore')),
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['{libs,sample-app,bench}/**/*.ts'],
    ignores: ['**/*.spec.ts'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  [...LAYERS, ...SUBPATHS].map(importDirection),
);
