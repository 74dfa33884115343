// Puts a stand-in in the place of `globalThis.fetch`, for the apps that have the option `globalFetch`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { processWide } from '../errors/brand.js';

type Fetch = typeof globalThis.fetch;

/** Sends a request through an app's breakers, and then through `platformFetch`. */
export type Protector = (platformFetch: Fetch, ...request: Parameters<Fetch>) => Promise<Response>;

const shared = processWide('global-fetch', () => ({
  latest: undefined as { readonly standIn: Fetch; readonly replaced: Fetch } | undefined,
  /** The last one gets the requests. */
  protectors: [] as Protector[],
  sending: new AsyncLocalStorage<{ isOver: boolean }>(),
}));

/** Puts the stand-in in place. It passes requests on until an app protects them, so an SDK may keep it before then. */
export function reserveGlobalFetch(): void {
  const replaced = globalThis.fetch;
  if (replaced === shared.latest?.standIn) return;
  const standIn: Fetch = (input, init) => {
    // An earlier stand-in may still be there, under a tracer's wrapper.
    const isNew = standIn === shared.latest?.standIn && (shared.sending.getStore()?.isOver ?? true);
    const protect = isNew ? shared.protectors.at(-1) : undefined;
    return protect === undefined ? replaced(input, init) : protect(replaced, input, init);
  };
  shared.latest = { standIn, replaced };
  globalThis.fetch = standIn;
}

/** Returns the function that ends the protection. A wrapper that has been put around the stand-in then stays. */
export function protectGlobalFetch(protector: Protector): () => void {
  reserveGlobalFetch();
  shared.protectors.push(protector);
  return () => {
    shared.protectors = shared.protectors.filter((each) => each !== protector);
    if (shared.protectors.length > 0 || shared.latest === undefined) return;
    if (globalThis.fetch === shared.latest.standIn) globalThis.fetch = shared.latest.replaced;
    shared.latest = undefined;
    shared.sending.disable();
  };
}

/** Calls the global `fetch` for a request that has had its breaker. */
export function fetchPastStandIn(...request: Parameters<Fetch>): Promise<Response> {
  // This spares the usual case the `AsyncLocalStorage`, which on Node 20 slows every promise.
  if (globalThis.fetch === shared.latest?.standIn) return shared.latest.replaced.call(undefined, ...request);
  return pastStandIn(() => fetch(...request));
}

/** Sends a request that has had its breaker, by code that may come to call the stand-in. */
export function pastStandIn<Answer>(send: () => Promise<Answer>): Promise<Answer> {
  if (shared.protectors.length === 0) return send();
  // The mark must end, because a pooled connection keeps its first caller's context.
  const mark = { isOver: false };
  return shared.sending.run(mark, async () => send()).finally(() => (mark.isOver = true));
}
