import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './redis-server.js';

/** The command on Debian's PATH is a wrapper that switches to the system's user and directories. */
const SERVER = '/usr/lib/rabbitmq/bin/rabbitmq-server';

export interface RabbitMqServer {
  readonly url: string;
  stop(): Promise<void>;
}

/** A real RabbitMQ with its own directory and its own port mapper. Every port of theirs is on loopback. */
export async function startRabbitMq(): Promise<RabbitMqServer> {
  if (!existsSync(SERVER)) throw new Error(`This needs ${SERVER}: \`apt-get install rabbitmq-server\`.`);
  const [port, mapperPort, nodePort] = await Promise.all([freePort(), freePort(), freePort()]);
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-rabbitmq-'));
  const file = (name: string, text: string): string => (writeFileSync(join(folder, name), text), join(folder, name));
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: String(mapperPort),
    RABBITMQ_NODENAME: 'firebreak@localhost',
    RABBITMQ_DIST_PORT: String(nodePort),
    ERL_FLAGS: '+S 1 +sbwt none -kernel inet_dist_use_interface {127,0,0,1}',
    RABBITMQ_CONFIG_FILE: file('rabbitmq.conf', `listeners.tcp.1 = 127.0.0.1:${port}\n`),
    RABBITMQ_CONF_ENV_FILE: file('rabbitmq-env.conf', ''),
    RABBITMQ_ADVANCED_CONFIG_FILE: file('advanced.config', '[].'),
    RABBITMQ_ENABLED_PLUGINS_FILE: file('plugins', '[].'),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: folder,
    RABBITMQ_LOGS: '-',
  };
  // Erlang would start a port mapper as a daemon that outlives the test.
  const mapper = spawn('epmd', [], { env, stdio: 'ignore' });
  const server = spawn(SERVER, [], { env, cwd: folder, stdio: ['ignore', 'pipe', 'inherit'] });
  const [mapperExited, serverExited] = [once(mapper, 'exit'), once(server, 'exit')];
  async function stop(): Promise<void> {
    server.kill();
    await serverExited;
    mapper.kill();
    await mapperExited;
    rmSync(folder, { recursive: true, force: true });
  }

  let output = '';
  const hasStarted = await new Promise<boolean>((resolve) => {
    server.stdout.on('data', (chunk) => /Server startup complete/.test((output += chunk)) && resolve(true));
    void serverExited.then(() => resolve(false));
  });
  if (hasStarted) return { url: `amqp://127.0.0.1:${port}`, stop };
  await stop();
  throw new Error(`rabbitmq-server did not start:\n${output}`);
}
