import { PromiseCall } from '../adapters/promise.js';
import type { CallConfig } from '../breaker/call-config.js';
import { hintsOf } from '../classify/failure-hints.js';
import { discard, hasUnreadBody, streamOf } from '../classify/unread-body.js';
import { AbortLinks } from '../pipeline/abort-links.js';
import { Call, Invocation, type Attempt, type Run } from '../pipeline/call.js';
import type { InvocationOptions } from '../pipeline/invocation.js';
import { Scope } from '../pipeline/scope.js';
import { commitAttempts, superseded } from '../pipeline/work.js';
import { hashCredentials } from './credentials.js';
import { dueAtOf, timeLeft, withoutEcho } from './deadline-header.js';
import { isIdempotent, parseHttpUrl, type Changes, type OutboundRequest } from './outbound-request.js';
import { countRedirects, hostAfterRedirect, isBeforeAnyRedirect } from './redirect-watch.js';
import { kindOf } from './request-kind.js';
import { targetUrl } from './target-url.js';

/** How the requests to some hosts are sent. */
export interface Route {
  readonly config: CallConfig;
  readonly deadlineHeader: string | undefined;
}

/** What is known of one origin. */
export interface Destination {
  readonly route: Route;
  readonly key: string | undefined;
  readonly origin: string;
}

const NO_ARGS: readonly never[] = [];

/** One request on its way through its breaker. */
export class HttpCall<Answer> implements InvocationOptions {
  readonly skipsDefaultTimeout = true;
  readonly isInnermost = true;
  readonly kind: string;
  private readonly redirectsBefore = countRedirects();
  /** The hosts of the pool's targets that the request has gone to. */
  private targetHosts: string[] | undefined = undefined;
  private hasStarted = false;
  private unsentErrors: unknown[] | undefined = undefined;

  constructor(
    private readonly destination: Destination,
    private readonly request: OutboundRequest<Answer>,
  ) {
    this.kind = kindOf(request.method, request.path);
  }

  start(): Promise<Answer> {
    const { request } = this;
    const { route, key } = this.destination;
    const { config } = route;
    const work = (run: Run): Promise<Answer> => this.attempt(run);
    const invocation = new Invocation(config, work, undefined, NO_ARGS, key, request.signal, undefined, this);

    const scope = Scope.current<Attempt>(config.settings.detached);
    if (scope !== undefined) {
      const methods = scope.owners().filter(({ call }) => call.core === config.core);
      // The breaker's `retry` and `hedge` must not repeat an unsafe request by running a method again.
      if (methods.length > 0 && this.mustFinish() && !commitAttempts(methods))
        return Promise.reject(superseded().value);
      const method = scope
        .owners(true)
        .find((each) => methods.includes(each) && each.cancellation.outcome === undefined);
      if (method !== undefined) return this.sendAsPartOf(method, new Call(invocation, new PromiseCall()), methods);
    }

    const maySendAgain = (config.settings.retry ?? config.settings.hedge ?? config.core.pool) !== undefined;
    if (maySendAgain) request.keep?.();
    const answer = new PromiseCall().start(invocation) as Promise<Answer>;
    if (!maySendAgain && !this.hasStarted) request.keep?.();
    return answer;
  }

  credentials(): string | undefined {
    return hashCredentials(this.request);
  }

  wasRedirected(error: unknown): boolean {
    const host = hostAfterRedirect(error, this.redirectsBefore);
    return host !== undefined && !(this.targetHosts ?? [parseHttpUrl(this.destination.origin)?.host]).includes(host);
  }

  canRepeat(): boolean {
    return isIdempotent(this.request) && !this.request.hasOneShotBody();
  }

  mustFinish(): boolean {
    return !isIdempotent(this.request);
  }

  wasNeverSent(error: unknown): boolean {
    return this.unsentErrors?.includes(error) === true && !this.request.hasOneShotBody();
  }

  private attempt(run: Run): Promise<Answer> {
    this.hasStarted = true;
    // A signal is the dearest part of a call, so the request keeps its caller's unless something else may stop it.
    if (!mayBeStopped(run.call)) return this.send(run.call, run, undefined);
    return this.send(run.call, run, run.signal).then((answer) => unlessLateEventStream(answer, run));
  }

  /** A method on the same breaker has been admitted and will be counted, so the request only takes its target and limits. */
  private async sendAsPartOf(method: Attempt, place: Call, methods: readonly Attempt[]): Promise<Answer> {
    const { request } = this;
    const isSafe = isIdempotent(request);
    const committed = isSafe ? [] : methods.filter(({ call }) => call.history !== undefined);
    if (method.target !== undefined) request.keep?.();
    const controller = mayFollow(method) || isInsideDeadline(place) ? new AbortController() : undefined;
    const links = controller && new AbortLinks(controller);
    const followOuterCalls = (): void => {
      if (mayFollow(method)) links?.follow(method.signal);
      links?.followOuterDeadlines(place);
    };
    links?.follow(request.signal);
    if (isSafe) followOuterCalls();
    try {
      const answer = await this.send(place, method, controller?.signal, committed.length > 0);
      if (!isSafe && method.cancellation.outcome === undefined) followOuterCalls();
      links?.releaseAfter(streamOf(answer));
      return unlessLateEventStream(answer, method);
    } catch (error) {
      links?.release();
      if (this.unsentErrors !== undefined) for (const { call } of committed) call.history!.uncommit();
      throw controller?.signal.aborted ? controller.signal.reason : error;
    }
  }

  /** `admitted` is the attempt that the circuit let through. */
  private send(
    call: Call,
    admitted: Run,
    signal: AbortSignal | undefined,
    needsProof = admitted.call.core.pool !== undefined,
  ): Promise<Answer> {
    const { request, destination } = this;
    const { target } = admitted;
    const url = target === undefined ? undefined : targetUrl(new URL(request.address), target, call.core.label);
    if (url !== undefined) (this.targetHosts ??= []).push(url.host);
    const name = destination.route.deadlineHeader;
    const dueAt = name === undefined ? Infinity : dueAtOf(call);
    const value = dueAt < Infinity ? timeLeft(dueAt, request.header(name!)) : undefined;
    const header = value === undefined ? undefined : ([name!, value] as const);
    const changes = (url ?? signal ?? header) && { url, signal, header };
    const sent = needsProof ? this.sendWithProof(changes) : request.send(changes, false);
    return header === undefined ? sent : withoutEcho(sent, admitted, dueAt);
  }

  /** Notes an error that proves that nothing was sent. When in doubt, a request has left. */
  private async sendWithProof(changes: Changes | undefined): Promise<Answer> {
    const { request } = this;
    const redirectsBefore = countRedirects();
    try {
      return await request.send(changes, true);
    } catch (error) {
      const isFirstHop = !request.mayBeRedirected || isBeforeAnyRedirect(error, request.method, redirectsBefore);
      if (isFirstHop && hintsOf(error).noConnection) (this.unsentErrors ??= []).push(error);
      throw error;
    }
  }
}

function mayBeStopped(call: Call): boolean {
  const { settings, deadline } = call;
  const hasTimeout = !settings.isTimeoutDefault && settings.timeoutMs < Infinity;
  return hasTimeout || (deadline ?? settings.hedge) !== undefined || isInsideDeadline(call);
}

function isInsideDeadline({ outerAttempts }: Call): boolean {
  return outerAttempts.some(({ call }) => call.deadline !== undefined);
}

/**
 * Whether following a method's signal changes nothing else. Reading it would switch the default timeout on, and that of
 * an Observable is also aborted when its subscriber has had enough.
 */
function mayFollow({ call, canStop }: Run): boolean {
  return !call.adapter.isStream && (canStop || !call.settings.isTimeoutDefault);
}

/** An unsafe request that was left to finish may answer with a stream of events, which nobody is waiting for any more. */
function unlessLateEventStream<Answer>(answer: Answer, { cancellation: { outcome } }: Run): Answer {
  if (outcome === undefined || !hasUnreadBody(answer)) return answer;
  if (!(answer as Partial<Response>).headers?.get?.('content-type')?.startsWith('text/event-stream')) return answer;
  discard(answer);
  throw outcome.value;
}
