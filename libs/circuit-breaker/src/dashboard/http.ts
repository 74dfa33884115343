// The little that the dashboard needs of a request and a response, in the form that Express and Fastify share.
import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from 'node:http';

export interface HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly params: Partial<Record<string, string>>;
  readonly ip?: string;
  readonly user?: unknown;
}

export interface HttpResponse {
  header(name: string, value: string): unknown;
  send(body: string): unknown;
  getHeaders(): OutgoingHttpHeaders;
  /** Fastify's. An Express response is itself Node's. */
  readonly raw?: ServerResponse;
  hijack?(): unknown;
}

const HEADERS = {
  // Replaces the app's policy. The page needs less than any app does, and helmet's would force it onto HTTPS.
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'same-origin',
  'Cache-Control': 'no-store',
};

/** Answers directly, so that an app's interceptors can neither wrap nor cache the body. */
export async function send(response: HttpResponse, type: string, body: string): Promise<void> {
  setHeaders(response, { ...HEADERS, 'Content-Type': `${type}; charset=utf-8` });
  // Fastify answers a second time if a handler ends before an asynchronous `onSend` hook does.
  await response.send(body);
}

export function sendJson(response: HttpResponse, value: unknown): Promise<void> {
  return send(response, 'application/json', JSON.stringify(value));
}

/** Starts an event stream, with the headers that the app's middleware has set. */
export function openEventStream(response: HttpResponse): ServerResponse {
  setHeaders(response, {
    ...HEADERS,
    'Content-Type': 'text/event-stream; charset=utf-8',
    // Compression and nginx would each hold events back.
    'Cache-Control': 'no-store, no-transform',
    'X-Accel-Buffering': 'no',
  });
  response.hijack?.();
  const stream = response.raw ?? (response as unknown as ServerResponse);
  stream.writeHead(200, response.getHeaders());
  return stream;
}

/** Read here, because an app may have changed or switched off its framework's query parser. */
export function urlOf(request: HttpRequest): URL {
  return new URL(request.url, 'http://localhost');
}

/** Whether a page of another origin, even of a sibling domain, made the browser send this. Scripts send neither header. */
export function isCrossSite({ headers }: HttpRequest): boolean {
  const config = headers['sec-fetch-site'];
  if (config !== undefined) return config !== 'same-origin';
  // Over plain HTTP, browsers send only `Origin`.
  const { origin, host = headers[':authority'] } = headers;
  return origin !== undefined && (!URL.canParse(origin) || new URL(origin).host !== host);
}

function setHeaders(response: HttpResponse, headers: Record<string, string>): void {
  for (const [name, value] of Object.entries(headers)) response.header(name, value);
}
