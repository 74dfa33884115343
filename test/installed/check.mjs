// Installs the last commit into apps outside the checkout, as users would, and runs it there.
// `npm run test:installed -- 10 11` leaves out the full runs on other majors of Nest.
import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { pathToFileURL } from 'node:url';
import { linkProblems } from '../../scripts/docs/links.mjs';
import { readPage } from '../../scripts/docs/page.mjs';
import { MAJORS, OLD_PEERS } from './majors.mjs';
import { npm, PnpmApp, run, UserApp } from './user-app.mjs';

const asked = process.argv.slice(2);
const majors = MAJORS.filter(({ major }) => asked.length === 0 || asked.includes(String(major)));
assert.ok(majors.length >= asked.length, `Choose among ${MAJORS.map(({ major }) => major).join(', ')}.`);

const scratch = mkdtempSync(join(tmpdir(), 'firebreak-installed-'));
const clone = join(scratch, 'repository');
const programs = ['health.test.ts', 'nest-wiring.test.ts', 'subpaths.test.ts'];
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

/** Adds the package to an app that already has these, and keeps every version in its lock file. */
async function addToLockedApp(app, packages) {
  await app.install(...packages);
  const locked = app.lockedVersions();
  await app.install(tarball);
  const after = app.lockedVersions();
  assert.deepEqual(
    locked.filter((version) => !after.includes(version)),
    [],
  );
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

      it('does the main job with no optional peer', async (t) => {
        await addToLockedApp(app, nest.packages);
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

      if (nest.hasVitest) {
        it("works in the app's own Vitest suite", () =>
          app.node('node_modules/vitest/vitest.mjs', 'run', 'vitest.spec'));
        it('works under the mock timers of node:test', (t) => runTests(t, app, 'src/mock-timers.test.mjs'));
        it('loads in any order', (t) => runTests(t, app, 'src/load-order.test.mjs'));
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

  for (const [manager, App] of Object.entries({ npm: UserApp, pnpm: PnpmApp })) {
    it(`installs with ${manager} beside peers that are too old, and each subpath says what it needs`, async (t) => {
      const nest = MAJORS.find(({ major }) => major === 10);
      const app = new App(join(scratch, `old-peers-${manager}`), nest);
      await app.install(...nest.packages, ...OLD_PEERS);
      await app.install(tarball);
      await app.compile('main-job.test.ts');
      await runTests(t, app, 'dist/main-job.test.js');
      await runTests(t, app, 'src/old-peers.test.mjs');
    });
  }

  it('finds its peers under pnpm', async (t) => {
    const [nest] = MAJORS;
    const app = new PnpmApp(join(scratch, 'pnpm'), nest);
    await app.install(tarball, ...nest.packages, ...nest.peers);
    await app.compile(...programs);
    for (const program of programs) await runTests(t, app, `dist/${program.replace(/ts$/, 'js')}`);
  });

  it('loads below @nestjs/apollo', () =>
    run(clone, process.execPath, '--input-type=module', '-e', `import '@nestjs/apollo'; import '${manifest.name}';`));

  it('holds every page that its README and manual link to', async () => {
    await run(scratch, 'tar', '-xzf', tarball);
    const pages = packedFiles.filter((path) => /^(README|docs\/.*)\.md$/.test(path));
    assert.ok(pages.includes('README.md'));
    assert.deepEqual(pages.map((path) => readPage(join(scratch, 'package', path))).flatMap(linkProblems), []);
  });

  it('passes publint', () => run(clone, 'node_modules/.bin/publint', tarball, '--strict'));
  it('passes attw', () => run(clone, 'node_modules/.bin/attw', tarball));

  it('holds no spec and no code of the sample app', () => {
    assert.ok(packedFiles.includes('dist/esm/index.js'));
    assert.deepEqual(
      packedFiles.filter((path) => /\.spec\.|sample-app\/(?!README)|app\.module|\.tsbuildinfo$/.test(path)),
      [],
    );
  });
});
