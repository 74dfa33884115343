/**
 * A dependency's answer with a failing status. The breaker reads `response`, as it does on the errors of axios and
 * ky: a 5xx counts against the dependency, a 404 does not, and `Retry-After` is honoured.
 */
export class DependencyError extends Error {
  override readonly name = 'DependencyError';

  constructor(readonly response: Response) {
    super(`${response.url} answered ${response.status}`);
  }
}

/** Reads the body too, so that the breaker's timeout covers a response that stalls halfway. */
export async function fetchJson<T>(url: string, init: RequestInit): Promise<T> {
  const response = await fetch(url, init);
  if (response.ok) return (await response.json()) as T;
  await response.body?.cancel();
  throw new DependencyError(response);
}
