import { types } from 'node:util';
import { omitBy } from 'es-toolkit';
import { isAbortSignal } from '../pipeline/abort-watch.js';
import { hasOneShotArgument } from '../pipeline/one-shot.js';
import { pathOf, type Changes, type OutboundRequest } from './outbound-request.js';

type Input = Parameters<typeof fetch>[0];
type Body = RequestInit['body'];

const REQUEST_OPTIONS = [
  'method',
  'headers',
  'body',
  'duplex',
  'signal',
  'redirect',
  'cache',
  'credentials',
  'integrity',
  'keepalive',
  'mode',
  'referrer',
  'referrerPolicy',
] as const;

/** One call of `fetch`. Unless an attempt changes something, `fetch` gets the very arguments that the caller gave. */
export class FetchRequest implements OutboundRequest<Response> {
  readonly method: string;
  readonly signal: AbortSignal | undefined;
  readonly mayBeRedirected = true;
  private readonly request: Request | undefined;
  /** The body of a `Request`, read once for all attempts. */
  private bytes: Promise<Blob> | undefined = undefined;

  constructor(
    private readonly platformFetch: typeof fetch,
    readonly address: string,
    private input: Input,
    private init: RequestInit | undefined,
  ) {
    this.request = input instanceof Request ? input : undefined;
    this.method = init?.method ?? this.request?.method ?? 'GET';
    const signal = init?.signal === undefined ? this.request?.signal : init.signal;
    this.signal = isAbortSignal(signal) ? signal : undefined;
  }

  get path(): string {
    return pathOf(this.address);
  }

  fields(): Headers {
    return this.copyHeaders();
  }

  header(name: string): string | undefined {
    try {
      return this.copyHeaders().get(name) ?? undefined;
    } catch {
      // `fetch` rejects malformed headers by itself.
      return undefined;
    }
  }

  hasOneShotBody(): boolean {
    return this.sendsBodyOfRequest ? this.bytes === undefined : hasOneShotArgument([this.init?.body]);
  }

  keep(): void {
    try {
      this.input = this.request ?? this.address;
      this.init = { ...this.copyOptions(), headers: this.copyHeaders(), body: copyOf(this.init?.body) };
      if (!this.sendsBodyOfRequest) return;
      // The Fetch standard refuses this mode for a body that was given as a stream, and then leaves it unread.
      const reader = new Request(this.request!, { method: 'POST', mode: 'no-cors', signal: null });
      // Node 20 cannot send an ArrayBuffer again after a redirect, and the Blob of `blob()` would bring a type with it.
      this.bytes = reader.arrayBuffer().then((buffer) => new Blob([buffer]));
      this.bytes.catch(() => {});
    } catch {
      // A stream is sent as it is, once. So is a malformed request, which `fetch` rejects.
    }
  }

  send(changes: Changes | undefined): Promise<Response> {
    const { platformFetch, request, bytes } = this;
    if (changes === undefined && bytes === undefined) return platformFetch(this.input, this.init);

    const input = changes?.url ?? this.input;
    // A `Request` cannot be given another URL.
    const init = request && changes?.url ? { ...optionsOf(request), ...defined(this.init) } : this.copyOptions();
    if (changes?.signal) init.signal = changes.signal;
    if (changes?.header) (init.headers = this.copyHeaders()).set(...changes.header);
    return bytes ? bytes.then((body) => platformFetch(input, { ...init, body })) : platformFetch(input, init);
  }

  private get sendsBodyOfRequest(): boolean {
    return (this.init?.body ?? null) === null && (this.request?.body ?? null) !== null;
  }

  /** Any option makes `fetch` forget the referrer of a `Request`, so ours must bring it along. */
  private copyOptions(): RequestInit {
    const { request, init } = this;
    if (request === undefined || Object.keys(defined(init)).length > 0) return optionsOf(init);
    return { referrer: request.referrer, referrerPolicy: request.referrerPolicy };
  }

  private copyHeaders(): Headers {
    const given = this.init?.headers ?? this.request?.headers;
    // An iterator, such as `map.entries()`, can be read only once, and `fetch` has yet to read it.
    if (given && Symbol.iterator in given && 'next' in given) this.init = { ...this.init, headers: new Headers(given) };
    return new Headers(this.init?.headers ?? given);
  }
}

/** A plain copy. A `Request` may stand for the options too, and has no fields of its own to spread. */
function optionsOf(init: RequestInit | Request | undefined): RequestInit {
  if (!(init instanceof Request)) return { ...init };
  return Object.fromEntries(REQUEST_OPTIONS.map((name) => [name, Reflect.get(init, name)]));
}

function defined(init: RequestInit | undefined): RequestInit {
  return omitBy(optionsOf(init), (value, name) => value === undefined || (name === 'body' && value === null));
}

/** `fetch` copies these kinds of body when it is called, so callers are free to reuse them. */
function copyOf(body: Body): Body {
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (types.isArrayBuffer(body)) return body.slice(0);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (!(body instanceof FormData)) return body;
  const form = new FormData();
  for (const [name, value] of body) form.append(name, value);
  return form;
}
