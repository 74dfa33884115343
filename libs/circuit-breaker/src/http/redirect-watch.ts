// Hears of the redirects that `fetch` gets. Its error for a refused connection is the same before and after a redirect,
// so a request is surely unsent only if its origin has redirected nobody in the meantime.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'es-toolkit';
import { chainOf } from '../classify/error-fields.js';
import { parseHttpUrl } from './outbound-request.js';

interface Message {
  readonly request: { readonly origin: string | URL; readonly host?: string | null };
  readonly error: unknown;
  readonly response: { readonly statusCode: number };
}

/** One request in flight. */
interface Watch {
  readonly origin: string;
  mayBeRedirected: boolean;
}

const watches = new Set<Watch>();
/** The host that each of undici's errors came from. */
const failedHosts = new WeakMap<object, string | undefined>();
let redirects = 0;

const listen = once(() => {
  subscribe('undici:request:headers', onAnswer);
  subscribe('undici:request:error', onError);
});

function onError(message: unknown): void {
  const { request, error } = message as Message;
  // A DNS cache or a proxy changes the origin, and keeps the name in `host`.
  if (redirects > 0 && Object(error) === error)
    failedHosts.set(error as object, request.host ?? hostOf(request.origin));
}

function hostOf(address: unknown): string | undefined {
  return parseHttpUrl(String(address))?.host;
}

/** How many redirects `fetch` has had in this process. */
export function countRedirects(): number {
  listen();
  return redirects;
}

/** The host that a network error came from, if a redirect may have led there since the count was `redirectsBefore`. */
export function hostAfterRedirect(error: unknown, redirectsBefore: number): string | undefined {
  // The `http` adapter of axios tells of a redirect only through a hook, for which every config would need a copy.
  const { request } = Object(error) as { request?: { _isRedirect?: boolean; _currentUrl?: string } };
  if (request?._isRedirect) return hostOf(request._currentUrl);
  if (redirects === redirectsBefore) return undefined;
  return chainOf(error)
    .map((link) => failedHosts.get(link))
    .find(Boolean);
}

function onAnswer(message: unknown): void {
  const { request, response } = message as Message;
  if (response.statusCode < 300 || response.statusCode > 308 || response.statusCode === 304) return;
  redirects++;
  const origin = typeof request.origin === 'string' ? request.origin : request.origin?.origin;
  for (const watch of watches) watch.mayBeRedirected ||= watch.origin === origin;
}

export function watchRedirects(origin: string): Watch {
  const watch = { origin, mayBeRedirected: false };
  listen();
  watches.add(watch);
  return watch;
}

export function unwatchRedirects(watch: Watch): void {
  watches.delete(watch);
}
