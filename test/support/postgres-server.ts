import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './redis-server.js';

export interface PostgresServer {
  readonly url: string;
  /** Shuts it down as an operator would, which ends every session with an error. */
  stop(): Promise<void>;
}

/** Debian keeps the server's programs off the PATH, in one folder for each version. */
const DEBIAN_FOLDER = '/usr/lib/postgresql';

/** A real PostgreSQL on loopback, with an empty database in a temporary folder. */
export async function startPostgres(): Promise<PostgresServer> {
  const programs = findPrograms();
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-postgres-'));
  // PostgreSQL refuses to run as root.
  const owner = process.getuid?.() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined;
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const options = { ...owner, cwd: folder };

  const init = ['-D', folder, '--username=postgres', '--auth=trust', '--no-locale', '--encoding=UTF8', '--no-sync'];
  await promisify(execFile)(join(programs, 'initdb'), init, options);
  const args = ['-D', folder, '-h', '127.0.0.1', '-p', String(port), '-k', folder, '-c', 'fsync=off'];
  const child = spawn(join(programs, 'postgres'), args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit').then(() => rmSync(folder, { recursive: true, force: true }));
  let output = '';
  await new Promise<void>((resolve, reject) => {
    child.stderr.on('data', (chunk) => (output += chunk).includes('ready to accept connections') && resolve());
    void exited.then(() => reject(new Error(`PostgreSQL did not start:\n${output}`)));
  });
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async stop() {
      child.kill('SIGINT');
      await exited;
    },
  };
}

function findPrograms(): string {
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER) : [];
  const folders = [...process.env.PATH!.split(delimiter), ...versions.map((each) => join(DEBIAN_FOLDER, each, 'bin'))];
  const found = folders.find((folder) => ['initdb', 'postgres'].every((name) => existsSync(join(folder, name))));
  if (found) return found;
  throw new Error('This needs PostgreSQL: `apt-get install postgresql` or `brew install postgresql`.');
}

function idOfNobody(flag: '-u' | '-g'): number {
  return Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
}
