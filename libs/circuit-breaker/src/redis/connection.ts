import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { EXCHANGE } from './exchange.lua.js';
import type { Reply, Request } from './protocol.js';

/** No queue, no timer and no second try: the link replaces a connection that fails. */
const BARE = {
  lazyConnect: true,
  keyPrefix: '',
  retryStrategy: () => null,
  sentinelRetryStrategy: () => null,
  reconnectOnError: null,
  autoResendUnfulfilledCommands: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  disconnectTimeout: 0,
  keepAlive: 30_000,
} satisfies RedisOptions;

type Scripted = (Redis | Cluster) & { firebreakExchange(...args: string[]): Promise<Reply> };

export interface ConnectionListener {
  rang(message: string): void;
  broke(error: unknown): void;
}

/**
 * One stay on Redis: a connection for exchanges and one that listens for the bell. Both are copies of the user's
 * client, so its queue, its blocking commands and its `lazyConnect` neither affect sharing nor are affected by it.
 */
export class Connection {
  private readonly commands: Scripted;
  private bell: Redis | undefined = undefined;
  private readonly namespace: string;
  private readonly channel: string;
  private isClosed = false;

  constructor(
    client: Redis | Cluster,
    namespace: string,
    private readonly listener: ConnectionListener,
  ) {
    const { keyPrefix, db } = client.options as RedisOptions;
    this.namespace = (keyPrefix ?? '') + namespace;
    // Channels ignore the database number.
    this.channel = `${this.namespace}bell:${db ?? 0}`;
    this.commands = this.watch(isCluster(client) ? copyCluster(client) : copy(client)) as Scripted;
    this.commands.defineCommand('firebreakExchange', { numberOfKeys: 1, lua: EXCHANGE });
  }

  async open(): Promise<void> {
    const { commands } = this;
    await commands.connect();
    if (this.isClosed) return;
    // A cluster passes what is published to all its nodes.
    const nodes = isCluster(commands) ? commands.nodes('master') : [commands];
    const bell = (this.bell = this.watch(copy(nodes[Math.floor(Math.random() * nodes.length)]!)));
    bell.on('message', (_channel: string, message: string) => this.listener.rang(message));
    await bell.connect();
    await bell.subscribe(this.channel);
  }

  exchange(request: Request): Promise<Reply> {
    return this.commands.firebreakExchange(this.namespace, this.channel, JSON.stringify(request));
  }

  close(): void {
    this.isClosed = true;
    this.commands.disconnect();
    this.bell?.disconnect();
  }

  private watch<Client extends Redis | Cluster>(client: Client): Client {
    const broke = (error: unknown): void => void (this.isClosed || this.listener.broke(error));
    client.on('error', broke);
    client.on('end', () => broke(new Error('the connection closed')));
    return client;
  }
}

function isCluster(client: Redis | Cluster): client is Cluster {
  return client.isCluster;
}

function copy(client: Redis): Redis {
  return unref(client.duplicate({ ...BARE, enableOfflineQueue: false }));
}

function copyCluster(client: Cluster): Cluster {
  const cluster = client.duplicate([], {
    lazyConnect: true,
    keyPrefix: '',
    clusterRetryStrategy: () => null,
    enableOfflineQueue: false,
    enableAutoPipelining: false,
    slotsRefreshInterval: undefined,
    redisOptions: { ...client.options.redisOptions, ...BARE },
  });
  return cluster.on('+node', unref);
}

/** Keeps the connection from keeping the process alive. Its socket is made just after `connecting`. */
function unref(client: Redis): Redis {
  const release = (): void => void client.stream?.unref();
  return client.on('connecting', () => setImmediate(release)).on('connect', release);
}
