// A model of one Node process under open-loop load, on a simulated clock. A turn of its event loop runs the handlers
// that are due, reads every request that waits on an open connection, and accepts one new connection.
import { randomLcg } from 'd3-random';
import { LoadShedder, type Priority } from '../../libs/circuit-breaker/src/shedding/load-shedder.js';

const TURN_MS = 0.02;
const REFUSAL_MS = 0.3;

export interface Load {
  /** Arrivals at a time in ms, as a share of capacity. */
  load: (at: number) => number;
  seconds: number;
  keepAlive: boolean;
  cpuMs?: number;
  /** The handler waits about this long for I/O before it uses the CPU. */
  ioMs?: number;
  stall?: { at: number; ms: number };
  /** Other work that runs in every turn, so that the loop is never idle. */
  backgroundMs?: number;
  priorities?: Priority[];
  seed?: number;
}

export interface Request {
  sentAt: number;
  priority: Priority;
  /** Unset if it was refused. */
  latencyMs?: number;
}

function arrivals({ load, seconds, cpuMs = 10, priorities = ['normal'] }: Load, random: () => number): Request[] {
  const requests: Request[] = [];
  for (let at = 0; (at -= (Math.log(1 - random()) * cpuMs) / load(at)) < seconds * 1000;)
    requests.push({ sentAt: at, priority: priorities[Math.floor(random() * priorities.length)] });
  return requests;
}

export function simulate(options: Load): Request[] {
  const { keepAlive, cpuMs = 10, ioMs = 0, backgroundMs = 0 } = options;
  const random = randomLcg(options.seed ?? 1);
  const requests = arrivals(options, random);
  let { stall } = options;
  let [now, idleMs, next] = [0, 0, 0];
  const shedder = new LoadShedder(() => now - idleMs);
  /** When each open connection that has no request became free. */
  const free: number[] = [];
  const backlog: Request[] = [];
  const waiting: { request: Request; dueAt: number }[] = [];
  let readable: Request[] = [];

  const release = () => keepAlive && free.push(now);
  function serve(request: Request) {
    now += cpuMs;
    request.latencyMs = now - request.sentAt;
    release();
  }
  function read(request: Request) {
    if (!shedder.admit(now, () => request.priority)) {
      now += REFUSAL_MS;
      release();
    } else if (ioMs > 0) {
      waiting.push({ request, dueAt: now + ioMs * (0.5 + random()) });
      waiting.sort((a, b) => a.dueAt - b.dueAt);
    } else serve(request);
  }

  while (next < requests.length || shedder.isFollowingTurns || waiting.length + backlog.length + readable.length > 0) {
    if (!shedder.isFollowingTurns && backgroundMs + backlog.length + readable.length === 0) {
      const wakeAt = Math.max(now, Math.min(requests[next]?.sentAt ?? Infinity, waiting[0]?.dueAt ?? Infinity));
      idleMs += wakeAt - now;
      now = wakeAt;
    }
    if (stall !== undefined && now >= stall.at) [now, stall] = [now + stall.ms, undefined];
    for (const turnAt = now; waiting[0]?.dueAt <= turnAt;) serve(waiting.shift()!.request);
    for (; requests[next]?.sentAt <= now; next++) {
      const hasConnection = free[0] <= requests[next].sentAt && free.shift() !== undefined;
      (hasConnection ? readable : backlog).push(requests[next]);
    }
    readable.forEach(read);
    readable = backlog.splice(0, 1);
    if (readable.length > 0) shedder.noteConnection();
    now += TURN_MS + backgroundMs;
    if (shedder.isFollowingTurns) shedder.endTurn(now);
  }
  return requests;
}
