/** How one attempt differs from the request that the caller made. */
export interface Changes {
  readonly url: URL | undefined;
  /** Takes the place of the caller's signal. */
  readonly signal: AbortSignal | undefined;
  readonly header: readonly [name: string, value: string] | undefined;
}

/** A request of one client, in the terms that all clients share. */
export interface OutboundRequest<Answer> {
  /** The URL as the caller wrote it. For axios it may be the `baseURL`. */
  readonly address: string;
  /** The whole path, as the caller wrote it. */
  readonly path: string;
  readonly method: string;
  /** The caller's own signal. */
  readonly signal: AbortSignal | undefined;
  /** Set once the client has followed a redirect, or if it would not tell. */
  readonly mayBeRedirected: boolean;

  header(name: string): string | undefined;
  /** The headers, and the parameters and login that `address` does not show. */
  fields(): Iterable<readonly [name: string, value: unknown]>;
  /** Whether sending the body uses it up. */
  hasOneShotBody(): boolean;
  /** Copies what the caller might change, because the request may be sent after its call has returned. */
  keep?(): void;
  /** Makes one attempt. With `needsProof`, it keeps `mayBeRedirected` true to the facts. */
  send(changes: Changes | undefined, needsProof: boolean): Promise<Answer>;
}

const IDEMPOTENT_METHOD = /^(GET|HEAD|OPTIONS|TRACE|QUERY|PUT|DELETE)$/i;

/** Whether the server may get the request twice. */
export function isIdempotent(request: OutboundRequest<unknown>): boolean {
  return IDEMPOTENT_METHOD.test(request.method) || Boolean(request.header('idempotency-key'));
}

const PATH = /^(?:[^/?#]*\/\/[^/?#]*)?([^?#]*)/;

/** The path of an absolute or relative address. It is read for every request, for which `URL` is too slow. */
export function pathOf(address: string): string {
  return PATH.exec(address)![1]!;
}

/** `undefined` for what is no HTTP address, which the client will serve or refuse by itself. */
export function parseHttpUrl(text: string): URL | undefined {
  try {
    const url = new URL(text);
    return url.protocol === 'https:' || url.protocol === 'http:' ? url : undefined;
  } catch {
    return undefined;
  }
}
