// Hears of the redirects that `fetch` gets, since its network errors are the same before and after one. A dispatcher may
// change the address of a request, as a DNS cache does, so a redirect cannot be traced to its request by that.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'es-toolkit';
import { chainOf } from '../classify/error-fields.js';
import { parseHttpUrl } from './outbound-request.js';

interface Message {
  readonly request: { readonly method: string; readonly origin: string | URL; readonly host?: string | null };
  readonly response: { readonly statusCode: number };
  readonly error: unknown;
}

/** The request that each of undici's errors ended. */
const failures = new WeakMap<object, Pick<Message['request'], 'origin' | 'host'>>();
/** For each method, the count of redirects just after its latest one. */
const latestRedirects = new Map<string, number>();
let redirects = 0;

const listen = once(() => {
  subscribe('undici:request:headers', onAnswer);
  subscribe('undici:request:error', onError);
});

function onAnswer(message: unknown): void {
  const { request, response } = message as Message;
  if (response.statusCode < 300 || response.statusCode > 308 || response.statusCode === 304) return;
  latestRedirects.set(request.method.toUpperCase(), ++redirects);
}

function onError(message: unknown): void {
  const { request, error } = message as Message;
  if (Object(error) === error) failures.set(error as object, { origin: request.origin, host: request.host });
}

function failureOf(error: unknown): ReturnType<typeof failures.get> {
  return chainOf(error)
    .map((link) => failures.get(link))
    .find(Boolean);
}

/** How many redirects `fetch` has had in this process. */
export function countRedirects(): number {
  listen();
  return redirects;
}

/** Whether the error is undici's, and no request with this method was redirected since the count was `redirectsBefore`. */
export function isBeforeAnyRedirect(error: unknown, method: string, redirectsBefore: number): boolean {
  return failureOf(error) !== undefined && (latestRedirects.get(method.toUpperCase()) ?? 0) <= redirectsBefore;
}

/** The host that a network error came from, if a redirect may have led there since the count was `redirectsBefore`. */
export function hostAfterRedirect(error: unknown, redirectsBefore: number): string | undefined {
  // The `http` adapter of axios tells of a redirect only through a hook, for which every config would need a copy.
  const { request } = Object(error) as { request?: { _isRedirect?: boolean; _currentUrl?: string } };
  if (request?._isRedirect) return parseHttpUrl(String(request._currentUrl))?.host;
  const failure = redirects === redirectsBefore ? undefined : failureOf(error);
  // A DNS cache or a proxy changes the origin, and keeps the name in `host`.
  return failure && (failure.host ?? parseHttpUrl(String(failure.origin))?.host);
}
