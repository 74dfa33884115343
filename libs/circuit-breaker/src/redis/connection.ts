import { sample } from 'es-toolkit';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { EXCHANGE_SCRIPT } from './exchange.lua.js';
import type { RawReply, Request } from './protocol.js';

/** Turns off ioredis's own queues, timers and retries, because the link replaces a connection that fails. */
const CONNECTION_OPTIONS = {
  lazyConnect: true,
  keyPrefix: '',
  retryStrategy: () => null,
  reconnectOnError: null,
  autoResendUnfulfilledCommands: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  disconnectTimeout: 0,
  keepAlive: 30_000,
} satisfies RedisOptions;

const SENTINEL_OPTIONS = {
  role: 'master',
  sentinelRetryStrategy: () => null,
  // The detector's sockets would keep the process alive. Sentinel disconnects the clients of a demoted master anyway.
  failoverDetector: false,
  // Without a limit, one stalled sentinel would hide the others, and each attempt would leave a socket open.
  sentinelCommandTimeout: 1000,
} satisfies RedisOptions;

type ClientWithScript = (Redis | Cluster) & { firebreakExchange(...args: string[]): Promise<RawReply> };

export interface ConnectionListener {
  onMessage(message: string): void;
  onError(error: unknown): void;
}

/**
 * A pair of sockets to Redis: one runs the script, and one is subscribed to the fleet's channel. Both are copies of the
 * user's client, so its queue, its blocking commands and its `lazyConnect` neither affect sharing nor are affected.
 */
export class Connection {
  private readonly commands: ClientWithScript;
  private subscriber: Redis | undefined = undefined;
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
    // All the databases of a server share its channels, so the name includes the database's number.
    this.channel = `${this.namespace}bell:${db ?? 0}`;
    this.commands = this.watch(isCluster(client) ? copyCluster(client) : copy(client)) as ClientWithScript;
    this.commands.defineCommand('firebreakExchange', { numberOfKeys: 2, lua: EXCHANGE_SCRIPT });
  }

  async open(): Promise<void> {
    const { commands } = this;
    await commands.connect();
    if (this.isClosed) return;
    // A cluster passes a published message to all its nodes, so any of them will do.
    const node = isCluster(commands) ? sample(commands.nodes('master')) : commands;
    const subscriber = (this.subscriber = this.watch(copy(node)));
    subscriber.on('message', (_channel: string, message: string) => this.listener.onMessage(message));
    await subscriber.connect();
    await subscriber.subscribe(this.channel);
  }

  /**
   * The declared keys route the script to the cluster node that holds the fleet's slot. There are two, and the first
   * never exists, so both nodes refuse the script while the slot is moving between them. With a single key, the new node
   * would run it, and create keys that the old node has yet to hand over.
   */
  exchange(request: Request): Promise<RawReply> {
    const { commands, namespace, channel } = this;
    return commands.firebreakExchange(namespace, `${namespace}meta`, channel, JSON.stringify(request));
  }

  close(): void {
    this.isClosed = true;
    this.commands.disconnect();
    this.subscriber?.disconnect();
  }

  private watch<Client extends Redis | Cluster>(client: Client): Client {
    const fail = (error: unknown): void => {
      if (!this.isClosed) this.listener.onError(error);
    };
    client.on('error', fail);
    client.on('end', () => fail(new Error('the connection closed')));
    return client;
  }
}

function isCluster(client: Redis | Cluster): client is Cluster {
  return client.isCluster;
}

function copy(client: Redis): Redis {
  return unref(client.duplicate({ ...CONNECTION_OPTIONS, ...SENTINEL_OPTIONS, enableOfflineQueue: false }));
}

function copyCluster(client: Cluster): Cluster {
  const cluster = client.duplicate([], {
    lazyConnect: true,
    keyPrefix: '',
    clusterRetryStrategy: () => null,
    enableOfflineQueue: false,
    enableAutoPipelining: false,
    slotsRefreshInterval: undefined,
    redisOptions: { ...client.options.redisOptions, ...CONNECTION_OPTIONS },
  });
  return cluster.on('+node', unref);
}

/** Stops the client from keeping the process alive. ioredis makes the socket just after it emits `connecting`. */
function unref(client: Redis): Redis {
  const unrefSocket = (): void => void client.stream?.unref();
  return client.on('connecting', () => setImmediate(unrefSocket)).on('connect', unrefSocket);
}
