import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

// `npm run` sets these, and they would point a nested npm back at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package_|lifecycle_|config_local_prefix)/.test(name)),
);

/** Resolves to the command's standard output. If it fails, the error holds all that it printed. */
export async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, env, timeout: 600_000, maxBuffer: 2 ** 26 })).stdout;
  } catch (error) {
    assert.fail(`In ${cwd}: ${error.message}\n${error.stdout}`);
  }
}

export function npm(cwd, ...args) {
  return run(cwd, 'npm', ...args, '--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error');
}

const jest = {
  rootDir: 'src',
  testRegex: '\\.spec\\.ts$',
  transform: { '\\.ts$': 'ts-jest' },
  // The sources are shared with the ESM app, so their imports end in .js.
  moduleNameMapper: { '^(\\./.*)\\.js$': '$1' },
};

/** A copy of `app/`, set up for one major of Nest. */
export class UserApp {
  constructor(folder, { type, compilerOptions }) {
    this.folder = folder;
    cpSync(join(import.meta.dirname, 'app'), folder, { recursive: true });
    this.write('package.json', { name: 'user-app', private: true, type, jest });
    this.write('tsconfig.json', { compilerOptions });
  }

  install(...packages) {
    return npm(this.folder, 'install', ...packages);
  }

  /** The version that the lock file holds for each installed folder. */
  lockedVersions() {
    const { packages } = JSON.parse(readFileSync(join(this.folder, 'package-lock.json'), 'utf8'));
    return Object.entries(packages).map(([path, { version }]) => `${path}@${version}`);
  }

  /** Compiles these files of `src/`, with all that they import. */
  compile(...files) {
    this.write('tsconfig.build.json', { extends: './tsconfig.json', files: files.map((file) => `src/${file}`) });
    return this.node('node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json');
  }

  node(...args) {
    return run(this.folder, process.execPath, ...args);
  }

  write(name, json) {
    writeFileSync(join(this.folder, name), JSON.stringify(json, null, 2));
  }
}

/** An app in which a package finds only what it declares, and an unmet peer fails the install. */
export class PnpmApp extends UserApp {
  install(...packages) {
    const strict = ['--config.hoist=false', '--strict-peer-dependencies', '--prefer-offline'];
    const pnpm = ['exec', '--yes', '--prefer-offline', '--', 'pnpm@10'];
    return run(this.folder, 'npm', ...pnpm, 'add', ...strict, ...packages);
  }
}
