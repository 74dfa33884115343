import type { CircuitView, Control } from '../api.js';

// The script lies beside the API under any prefix. A login in the page's address is dropped, since `fetch` refuses it.
const script = new URL((document.currentScript as HTMLScriptElement).src);
const API = new URL('api/', script.origin + script.pathname);

export type Query = Record<string, string | number | undefined>;

/** The circuit that a control acts on. */
export type Address = Pick<CircuitView, 'name' | 'key' | 'target'>;

export function apiUrl(path: string, query: Query): string {
  const url = new URL(path, API);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, String(value));
  return url.href;
}

/** Rejects with the server's reason. */
export async function sendControl(control: Control, { name, key, target }: Address): Promise<void> {
  const response = await fetch(apiUrl(control, { breaker: name, key, target }), {
    method: 'POST',
    // A redirect to a login page would otherwise pass for success.
    redirect: 'error',
    signal: AbortSignal.timeout(10_000),
  });
  if (response.ok) return;
  const body: { message?: unknown } | null = await response.json().catch(() => null);
  throw new Error(`${response.status}: ${body?.message ?? response.statusText}`);
}
