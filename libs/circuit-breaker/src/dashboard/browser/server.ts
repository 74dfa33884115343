import type { CircuitId, Control } from '../api.js';

// The script lies beside the API under any prefix. A login in the page's address is dropped, since `fetch` refuses it.
const script = new URL((document.currentScript as HTMLScriptElement).src);
const API = new URL('api/', script.origin + script.pathname);

const CONTROL_TIMEOUT_MS = 10_000;

export type Query = Record<string, string | number | undefined>;

/** A control, and the circuit that it acts on. */
export interface ControlRequest extends CircuitId {
  control: Control;
  breaker: string;
  /** The only instance that may carry it out. */
  instance?: string;
  /** Only an instance that is in touch with the fleet may carry it out. */
  reach?: 'fleet';
}

export type ControlResult = { outcome: 'applied' } | { outcome: 'refused' | 'unknown'; reason: string };

export function apiUrl(path: string, query: Query): string {
  const url = new URL(path, API);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
  return url.href;
}

export async function sendControl({ control, ...query }: ControlRequest): Promise<ControlResult> {
  const response = await fetch(apiUrl(control, query), {
    method: 'POST',
    // A redirect to a login page would otherwise pass for success.
    redirect: 'manual',
    signal: AbortSignal.timeout(CONTROL_TIMEOUT_MS),
  }).catch(() => undefined);
  if (response === undefined) return { outcome: 'unknown', reason: 'No answer came.' };
  if (response.ok) return { outcome: 'applied' };
  if (response.type === 'opaqueredirect') {
    return { outcome: 'refused', reason: 'The app sent a redirect. If your login has expired, reload.' };
  }
  const body: { message?: unknown } | null = await response.json().catch(() => null);
  const reason = `The answer was ${response.status}: ${body?.message ?? response.statusText}`;
  // A proxy or a timeout in the app may give up on a request that is carried out all the same.
  return { outcome: response.status >= 500 || response.status === 408 ? 'unknown' : 'refused', reason };
}
