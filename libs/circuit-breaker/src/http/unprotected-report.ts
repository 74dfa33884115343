// Names the hosts that are called with no breaker around the request. It only listens to Node's diagnostics channels.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { ClientRequest } from 'node:http';
import type { AppServices } from '../breaker/app-services.js';
import { show } from '../errors/wording.js';
import type { Attempt } from '../pipeline/call.js';
import { Scope } from '../pipeline/scope.js';
import { parseHttpUrl, pathOf } from './outbound-request.js';
import type { Router } from './router.js';

const MOST_HOSTS = 1000;
/** Enough to get past the frames of an SDK and its client. */
const MOST_FRAMES = 100;
const FRAME = /^ +at (?:async )?(?:.*? \()?(.+:\d+):\d+\)?$/;
const NOT_THE_APP = /^node:|[\\/]node_modules[\\/]/;

interface UndiciRequest {
  readonly method: string;
  readonly origin: string | URL;
  readonly host?: string | null;
  readonly path: string;
}

/** Returns the function that ends the report. */
export function reportUnprotected(runtime: AppServices, router: Router): () => void {
  const reported = new Set<string>();
  const seen = new WeakSet<ClientRequest>();

  function check(method: string, origin: string, path: string): void {
    // A tunnel is opened for a request that is heard of by itself.
    if (method === 'CONNECT' || reported.size >= MOST_HOSTS || isInsideBreaker()) return;
    // A request to a proxy has the whole address for its path.
    const address = path.startsWith('/') ? origin + path : path;
    const host = parseHttpUrl(address)?.host;
    if (host === undefined || reported.has(host)) return;
    if (router.find({ address, path: pathOf(address) }) === undefined) return;
    reported.add(host);
    const caller = findCaller(check);
    const from = caller === undefined ? '' : `, from ${caller}`;
    const last = reported.size < MOST_HOSTS ? '' : ` That makes ${MOST_HOSTS} hosts, and no more are reported.`;
    runtime.log.write('warn', `${show(host)} is called with no breaker around the request${from}.${last}`);
  }

  function onUndiciRequest(message: unknown): void {
    const { method, origin, host, path } = (message as { request: UndiciRequest }).request;
    const url = parseHttpUrl(String(origin));
    if (url !== undefined) check(method, `${url.protocol}//${host ?? url.host}`, path);
  }

  function onNodeRequest(message: unknown): void {
    const { request } = message as { request: ClientRequest };
    if (seen.has(request)) return;
    seen.add(request);
    check(request.method, `${request.protocol}//${request.getHeader('host') ?? request.host}`, request.path);
  }

  const listeners = Object.entries({
    'undici:request:create': onUndiciRequest,
    // Only the first of these comes in the caller's stack, but Node 20 lacks it.
    'http.client.request.created': onNodeRequest,
    'http.client.request.start': onNodeRequest,
  });
  runtime.tracksEveryCall = true;
  for (const [channel, listener] of listeners) subscribe(channel, listener);
  return () => {
    runtime.tracksEveryCall = false;
    for (const [channel, listener] of listeners) unsubscribe(channel, listener);
  };
}

/** An interceptor's breaker guards a route, and not the hosts that the route calls. */
function isInsideBreaker(): boolean {
  const attempts = Scope.current<Attempt>()?.owners() ?? [];
  return attempts.some(({ call }) => !call.invocation.options.isHandler);
}

/** The first file and line of the app's own in the stack, below `check` and the listener that called it. */
function findCaller(check: (...args: never[]) => void): string | undefined {
  const holder: { stack?: unknown } = {};
  const { stackTraceLimit } = Error;
  Reflect.set(Error, 'stackTraceLimit', MOST_FRAMES);
  Error.captureStackTrace(holder, check);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  const places = String(holder.stack).split('\n').slice(2);
  return places.map((frame) => FRAME.exec(frame)?.[1]).find((place) => place && !NOT_THE_APP.test(place));
}
