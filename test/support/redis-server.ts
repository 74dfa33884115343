import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface RedisServer {
  readonly port: number;
  readonly process: ChildProcess;
  stop(): Promise<void>;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A real `redis-server` on loopback that keeps nothing on disk. `config` is the text of its configuration file. */
export async function startRedis({ port = 0, args = [] as string[], config = '' } = {}): Promise<RedisServer> {
  if (spawnSync('redis-server', ['--version']).error) {
    throw new Error('This needs redis-server on the PATH: `apt-get install redis-server` or `brew install redis`.');
  }
  port ||= await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-redis-'));
  const configFile = join(folder, 'redis.conf');
  writeFileSync(configFile, config);
  const options = [configFile, '--port', String(port), '--bind', '127.0.0.1', '--save', '', '--dir', folder, ...args];
  const child = spawn('redis-server', options, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit').then(() => rmSync(folder, { recursive: true, force: true }));
  let output = '';
  await new Promise<void>((resolve, reject) => {
    child.stdout.on(
      'data',
      (chunk) => /Ready to accept connections|\+monitor master/.test((output += chunk)) && resolve(),
    );
    void exited.then(() => reject(new Error(`redis-server did not start:\n${output}`)));
  });
  return {
    port,
    process: child,
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
