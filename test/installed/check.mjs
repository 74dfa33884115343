// Installs the last commit into apps outside the checkout, as users would, and runs it there.
// `npm run test:installed -- 10 11` checks only those majors of Nest.
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { pathToFileURL } from 'node:url';
import { MAJORS } from './majors.mjs';
import { npm, run, UserApp } from './user-app.mjs';

const asked = process.argv.slice(2);
const majors = MAJORS.filter(({ major }) => asked.length === 0 || asked.includes(String(major)));
assert.ok(majors.length >= asked.length, `Choose among ${MAJORS.map(({ major }) => major).join(', ')}.`);

const scratch = mkdtempSync(join(tmpdir(), 'firebreak-installed-'));
const clone = join(scratch, 'repository');
let manifest, tarball, packedFiles, fromGit;

/** Runs one of the app's test files, which must also let its process end by itself. */
async function runTests(t, app, file) {
  const report = await app.node('--test-reporter=tap', file);
  assert.match(report, /^# pass [1-9]/m);
  t.diagnostic(`${file}: ${/^# pass (\d+)/m.exec(report)[1]} passed`);
}

/** npm installs all our dev dependencies and builds for each install from git, so the apps share one. */
async function installFromGit() {
  const app = new UserApp(join(scratch, 'from-git'), majors[0]);
  await app.install(`git+${pathToFileURL(clone)}`, ...majors[0].packages);
  return join(app.folder, 'node_modules', manifest.name);
}

describe('the installed package', { concurrency: 2 }, () => {
  before(async () => {
    await run(import.meta.dirname, 'git', 'clone', '--quiet', '../..', clone);
    manifest = JSON.parse(readFileSync(join(clone, 'package.json'), 'utf8'));
    fromGit = installFromGit();
    // The tests that wait for it report its failure.
    fromGit.catch(() => {});
    await npm(clone, 'ci');
    // The sample app builds into dist/ too, and none of it may be published.
    await npm(clone, 'exec', 'nest', 'build');
    const [packed] = JSON.parse(await npm(clone, 'pack', '--json', '--ignore-scripts'));
    tarball = join(clone, packed.filename);
    packedFiles = packed.files.map(({ path }) => path);
  });
  after(async () => {
    await Promise.allSettled([fromGit]);
    rmSync(scratch, { recursive: true, force: true });
  });

  for (const nest of majors) {
    describe(`in a Nest ${nest.major} app (${nest.type})`, { concurrency: 1 }, () => {
      const app = new UserApp(join(scratch, `nest-${nest.major}`), nest);
      const programs = ['health.test.ts', 'nest-wiring.test.ts', 'subpaths.test.ts'];

      it('does the main job with no optional peer', async (t) => {
        await app.install(tarball, ...nest.packages);
        const isInstalled = (name) => existsSync(join(app.folder, 'node_modules', name));
        assert.deepEqual(Object.keys(manifest.peerDependenciesMeta).filter(isInstalled), []);
        await app.compile('main-job.test.ts');
        await runTests(t, app, 'dist/main-job.test.js');
      });

      it("compiles with every subpath's types", async () => {
        await app.install(...nest.peers);
        await app.compile(...programs);
      });

      it('reports an outage in /health', (t) => runTests(t, app, 'dist/health.test.js'));
      it('fits each kind of provider, route and transport', (t) => runTests(t, app, 'dist/nest-wiring.test.js'));
      it('boots with every subpath', (t) => runTests(t, app, 'dist/subpaths.test.js'));
      it('works with both builds in one process', (t) => runTests(t, app, 'src/both-builds.test.mjs'));

      if (nest.hasJest) {
        it("works in the app's own Jest suite", () => app.node('node_modules/jest/bin/jest.js', '--runInBand'));
      }

      it('does the main job as installed from a git URL', async (t) => {
        const installed = join(app.folder, 'node_modules', manifest.name);
        rmSync(installed, { recursive: true });
        cpSync(await fromGit, installed, { recursive: true });
        await app.compile('main-job.test.ts', 'health.test.ts');
        await runTests(t, app, 'dist/main-job.test.js');
        await runTests(t, app, 'dist/health.test.js');
      });
    });
  }

  it('passes publint', () => run(clone, 'node_modules/.bin/publint', tarball, '--strict'));
  it('passes attw', () => run(clone, 'node_modules/.bin/attw', tarball));

  it('holds no spec and nothing of the sample app', () => {
    assert.ok(packedFiles.includes('dist/esm/index.js'));
    assert.deepEqual(
      packedFiles.filter((path) => /\.spec\.|sample-app|app\.module|\.tsbuildinfo$/.test(path)),
      [],
    );
  });
});
