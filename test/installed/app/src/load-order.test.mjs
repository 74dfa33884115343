// Node 20.19.0 ends the process if a CommonJS module requires an ES module that is imported further down.
// No order of imports can bring that about for a package whose `require` gives CommonJS.
import { deepEqual } from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { isModuleNamespaceObject } from 'node:util/types';

const require = createRequire(createRequire(import.meta.url).resolve('nestjs-firebreak'));

test('every dependency gives CommonJS to require()', () => {
  const { dependencies } = require('../../package.json');
  deepEqual(
    Object.keys(dependencies).filter((name) => isModuleNamespaceObject(require(name))),
    [],
  );
});
