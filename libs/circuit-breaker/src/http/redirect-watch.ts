// Hears of the redirects that `fetch` gets. Its error for a refused connection is the same before and after a redirect,
// so a request is surely unsent only if its origin has redirected nobody in the meantime.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'es-toolkit';

interface Message {
  readonly request: { readonly origin: string | URL };
  readonly response: { readonly statusCode: number };
}

/** One request in flight. */
interface Watch {
  readonly origin: string;
  mayBeRedirected: boolean;
}

const watches = new Set<Watch>();
const listen = once(() => subscribe('undici:request:headers', onAnswer));

function onAnswer(message: unknown): void {
  const { request, response } = message as Message;
  if (response.statusCode < 300 || response.statusCode > 308 || response.statusCode === 304) return;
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
