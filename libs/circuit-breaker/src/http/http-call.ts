import { PromiseCall } from '../adapters/promise.js';
import type { CallConfig } from '../breaker/call-config.js';
import { hintsOf } from '../classify/failure-hints.js';
import { Execution, Invocation, type InvocationOptions } from '../pipeline/execution.js';
import { Scope } from '../pipeline/scope.js';
import { commitAttempts, superseded } from '../pipeline/work.js';
import { AbortLinks } from './abort-links.js';
import { isIdempotent, type Changes, type OutboundRequest } from './outbound-request.js';
import type { RedirectWatch } from './redirect-watch.js';
import { targetUrl } from './target-url.js';

/** How the requests to some hosts are sent. */
export interface Route {
  readonly config: CallConfig;
  readonly deadlineHeader: string | undefined;
  readonly redirects: RedirectWatch;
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
  private hasStarted = false;
  private unsentErrors: unknown[] | undefined = undefined;

  constructor(
    private readonly destination: Destination,
    private readonly request: OutboundRequest<Answer>,
  ) {}

  start(): Promise<Answer> {
    const { request } = this;
    const { route, key } = this.destination;
    const { config } = route;
    const work = (execution: Execution): Promise<Answer> => this.attempt(execution);
    const invocation = new Invocation(config, work, undefined, NO_ARGS, key, request.signal, undefined, this);

    if (Scope.current() !== undefined) {
      const place = new Execution(invocation, new PromiseCall());
      const outer = place.outerAttempts.find(({ core, cancellation }) => core === config.core && !cancellation);
      if (outer !== undefined) return this.sendAsPartOf(outer, place);
    }

    const maySendAgain = (config.settings.retry ?? config.settings.hedge ?? config.core.pool) !== undefined;
    if (maySendAgain) request.keep?.();
    const answer = new PromiseCall().start(invocation) as Promise<Answer>;
    if (!maySendAgain && !this.hasStarted) request.keep?.();
    return answer;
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

  private attempt(execution: Execution): Promise<Answer> {
    this.hasStarted = true;
    // A signal is the dearest part of a call, so the request keeps its caller's unless something else may stop it.
    if (!mayBeStopped(execution)) return this.send(execution, execution, undefined);
    return this.send(execution, execution, execution.signal).then((answer) => {
      const { request } = this;
      // The pipeline lets go of the caller's signal when the headers arrive.
      if (request.signal !== undefined && request.bodyOf(answer) !== undefined) {
        const links = new AbortLinks(execution.controller!);
        links.follow(request.signal);
        links.releaseAfter(request.bodyOf(answer));
      }
      refuseLateEventStream(answer, execution.controller!, execution);
      return answer;
    });
  }

  /** A method on the same breaker has been admitted and will be counted, so the request only takes its target and limits. */
  private async sendAsPartOf(outer: Execution, place: Execution): Promise<Answer> {
    const { request } = this;
    const isSafe = isIdempotent(request);
    // The breaker's `retry` and `hedge` must not repeat an unsafe request by running the method again.
    if (!isSafe && !commitAttempts([outer])) throw superseded().value;
    if (outer.target !== undefined) request.keep?.();
    const controller = new AbortController();
    const links = new AbortLinks(controller);
    const followOuterCalls = (): void => {
      links.follow(signalOf(outer));
      links.followOuterDeadlines(place);
    };
    links.follow(request.signal);
    if (isSafe) followOuterCalls();
    try {
      const answer = await this.send(place, outer, controller.signal, !isSafe && outer.history !== undefined);
      if (!isSafe && outer.cancellation === undefined) followOuterCalls();
      links.releaseAfter(request.bodyOf(answer));
      refuseLateEventStream(answer, controller, outer);
      return answer;
    } catch (error) {
      links.release();
      if (!isSafe && this.unsentErrors !== undefined) outer.history?.uncommit();
      throw controller.signal.aborted ? controller.signal.reason : error;
    }
  }

  /** `admitted` is the attempt that the circuit let through. */
  private send(
    execution: Execution,
    admitted: Execution,
    signal: AbortSignal | undefined,
    needsProof = admitted.core.pool !== undefined,
  ): Promise<Answer> {
    const { request, destination } = this;
    const { target, core } = admitted;
    const url = target === undefined ? undefined : targetUrl(new URL(request.address), target, core.label);
    const header = this.timeLeftHeader(execution);
    const changes = (url ?? signal ?? header) && { url, signal, header };
    if (!needsProof) return request.send(changes, false);

    const hasRedirected = destination.route.redirects.watch((url ?? destination).origin);
    return request.send(changes, true).catch((error: unknown) => {
      const isUnsent = hintsOf(error).noConnection && !request.mayBeRedirected && !hasRedirected();
      if (isUnsent) (this.unsentErrors ??= []).push(error);
      throw error;
    });
  }

  private timeLeftHeader(execution: Execution): Changes['header'] {
    const name = this.destination.route.deadlineHeader;
    if (name === undefined || (execution.deadline ?? execution.outerScope) === undefined) return undefined;
    const leftMs = Math.ceil(execution.dueAt - performance.now());
    const statedMs = Number(this.request.header(name)) || Infinity;
    // With no time left, this is clean-up after the deadline, which runs on its own.
    return leftMs > 0 && leftMs < statedMs ? [name, String(leftMs)] : undefined;
  }
}

function mayBeStopped({ settings, deadline, outerScope }: Execution): boolean {
  const hasTimeout = !settings.isTimeoutDefault && settings.timeoutMs < Infinity;
  return hasTimeout || (deadline ?? outerScope ?? settings.hedge) !== undefined;
}

/**
 * A method's signal, if following it changes nothing else. Reading it would switch the default timeout on, and that of
 * an Observable is also aborted when its subscriber has had enough.
 */
function signalOf(method: Execution): AbortSignal | undefined {
  return !method.adapter.isStream && (method.canStop || !method.settings.isTimeoutDefault) ? method.signal : undefined;
}

/** An unsafe request that was left to finish may answer with a stream of events, which nobody is waiting for any more. */
function refuseLateEventStream(answer: unknown, controller: AbortController, { cancellation }: Execution): void {
  if (cancellation === undefined) return;
  const type = (answer as Partial<Response>).headers?.get?.('content-type');
  if (!type?.startsWith('text/event-stream')) return;
  controller.abort(cancellation.value);
  throw cancellation.value;
}
