import type { Readable } from 'node:stream';
import type { AxiosAdapter, AxiosResponse, InternalAxiosRequestConfig as Config } from 'axios';
import { isAbortSignal } from '../pipeline/abort-watch.js';
import { hasOneShotArgument } from '../pipeline/one-shot.js';
import { withConfig } from './built-in-adapter.js';
import { pathOf, type Changes, type OutboundRequest } from './outbound-request.js';

const ABSOLUTE_URL = /^([a-z][a-z\d+.-]*:)?\/\//i;

/** The option that says where the request goes. */
function addressField({ url, baseURL, allowAbsoluteUrls }: Config): 'url' | 'baseURL' {
  return baseURL && (allowAbsoluteUrls === false || !ABSOLUTE_URL.test(url ?? '')) ? 'baseURL' : 'url';
}

/** One request of axios, after its interceptors and transforms. The caller never sees what an attempt changes. */
export class AxiosRequest implements OutboundRequest<AxiosResponse> {
  readonly address: string;
  readonly method: string;
  readonly signal: AbortSignal | undefined;
  mayBeRedirected: boolean;

  constructor(
    private readonly adapter: AxiosAdapter,
    private readonly config: Config,
    hasHttpAdapter: boolean,
  ) {
    this.address = String(config[addressField(config)]);
    this.method = config.method ?? 'GET';
    this.signal = isAbortSignal(config.signal) ? config.signal : undefined;
    // Only the `http` adapter calls `beforeRedirect`, and not with a transport of the user's.
    this.mayBeRedirected = !hasHttpAdapter || Boolean(config.transport);
  }

  get path(): string {
    const { address, config } = this;
    if (addressField(config) === 'url' || !config.url) return pathOf(address);
    return `${pathOf(address).replace(/\/$/, '')}/${pathOf(String(config.url)).replace(/^\/+/, '')}`;
  }

  fields(): (readonly [string, unknown])[] {
    const { headers, auth, url, params } = this.config;
    const query = addressField(this.config) === 'url' ? '' : /\?[^#]*/.exec(url ?? '')?.[0];
    const parameters = params instanceof URLSearchParams ? params : Object.entries(params ?? {});
    return [...Object.entries(headers), ['auth', auth], ...new URLSearchParams(query), ...parameters];
  }

  header(name: string): string | undefined {
    const value = this.config.headers.get(name);
    return value ? String(value) : undefined;
  }

  hasOneShotBody(): boolean {
    return hasOneShotArgument([this.config.data]);
  }

  send(changes: Changes | undefined, needsProof: boolean): Promise<AxiosResponse> {
    const { config, adapter } = this;
    // The caller may have cancelled while the request waited.
    config.cancelToken?.throwIfRequested();
    if (changes === undefined && !needsProof) return adapter(config);

    const attempt = { ...config };
    if (changes?.url) attempt[addressField(config)] = changes.url.href;
    if (changes?.signal) attempt.signal = changes.signal;
    if (changes?.header) attempt.headers = config.headers.concat().set(...changes.header, true);
    if (needsProof) {
      attempt.beforeRedirect = (...details) => {
        this.mayBeRedirected = true;
        config.beforeRedirect?.(...details);
      };
    }
    const sent =
      changes?.signal && config.responseType === 'stream' ? this.openStream(attempt, changes.signal) : adapter(attempt);
    // An interceptor that sends the config again must not inherit this attempt's target, signal or deadline.
    return withConfig(sent, config, (other) => other === attempt);
  }

  /** A stream that axios aborts before anyone reads it later passes for an empty body, so it is failed here first. */
  private async openStream(attempt: Config, signal: AbortSignal): Promise<AxiosResponse> {
    let body: Partial<Readable> | undefined = undefined;
    // The caller's own abort keeps the error that axios gives it.
    signal.addEventListener('abort', () => this.signal?.aborted || body?.destroy?.(signal.reason));
    const response = await this.adapter(attempt);
    body = response.data;
    return response;
  }
}
