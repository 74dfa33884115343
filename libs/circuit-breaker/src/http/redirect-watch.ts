import { subscribe, unsubscribe } from 'node:diagnostics_channel';

const CHANNEL = 'undici:request:headers';

interface Message {
  readonly request: { readonly origin: string | URL };
  readonly response: { readonly statusCode: number };
}

/**
 * Counts the redirects that `fetch` gets from the targets of pools. Its error for a refused connection is the same
 * before and after a redirect, so a request is surely unsent only if its target has redirected nobody in the meantime.
 */
export class RedirectWatch {
  private readonly counts = new Map<string, number>();
  private isClosed = false;

  private readonly onAnswer = (message: unknown): void => {
    const { request, response } = message as Message;
    if (response.statusCode < 300 || response.statusCode > 308 || response.statusCode === 304) return;
    const origin = typeof request.origin === 'string' ? request.origin : request.origin?.origin;
    const count = this.counts.get(origin);
    if (count !== undefined) this.counts.set(origin, count + 1);
  };

  /** Returns a function that tells whether the origin may have redirected a request since now. */
  watch(origin: string): () => boolean {
    if (this.counts.size === 0 && !this.isClosed) subscribe(CHANNEL, this.onAnswer);
    const before = this.counts.get(origin) ?? 0;
    this.counts.set(origin, before);
    return () => this.isClosed || this.counts.get(origin) !== before;
  }

  close(): void {
    this.isClosed = true;
    unsubscribe(CHANNEL, this.onAnswer);
  }
}
