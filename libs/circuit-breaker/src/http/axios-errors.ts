// Gives our errors the `config` and `response` that the interceptors of axios read, such as those of axios-retry.
import type { AxiosHeaders, AxiosResponse, InternalAxiosRequestConfig as Config } from 'axios';
import { LRUCache } from 'lru-cache';
import { CircuitBreakerError, type ErrorBody } from '../errors/errors.js';
import { noteSource, sourceOf } from '../metrics/failure-source.js';

/** The origins whose latest error through axios was a network error, which has no `response`. */
const unreachable = new LRUCache<string, true>({ max: 1000 });

/** Throws the error of a request to `origin`, or gives an answer from which axios will throw it. */
export function passOn(error: unknown, config: Config, origin: string): AxiosResponse {
  if (!(error instanceof CircuitBreakerError)) {
    const { response, code } = Object(error) as { response?: unknown; code?: unknown };
    if (response) unreachable.delete(origin);
    else if (code !== 'ERR_CANCELED') unreachable.set(origin, true);
    throw error;
  }
  // A refusal takes the form of the errors that it stands for, so it is sent again if they would have been.
  const hasResponse = error.code !== 'CIRCUIT_OPEN' || !unreachable.has(origin);
  // axios would transform the `response` of an adapter's error. From the next step, it passes an error on untouched.
  const { transformResponse } = config;
  config.transformResponse = () => {
    config.transformResponse = transformResponse;
    throw forInterceptors(error, config, hasResponse);
  };
  return { data: undefined, status: error.getStatus(), statusText: '', headers: {}, config };
}

/** Runs after the interceptors. Exception filters and Apollo take `response` for the body to send, so it must be back. */
export function restoreResponse(error: unknown): never {
  if (error instanceof CircuitBreakerError) Reflect.set(error, 'response', error.getResponse());
  throw error;
}

/** A copy, because the error of a deadline ends every request inside it. */
function forInterceptors(error: CircuitBreakerError, config: Config, hasResponse: boolean): Error {
  const body = error.getResponse() as ErrorBody;
  const headers = new (config.headers.constructor as typeof AxiosHeaders)();
  if (body.retryAfterMs !== undefined) headers['retry-after'] = String(Math.ceil(body.retryAfterMs / 1000));
  const answer = { status: body.statusCode, statusText: body.error, data: { ...body }, headers, config };
  const response = withHidden({ ...body }, answer);
  const copy = Object.setPrototypeOf(new Error(), Object.getPrototypeOf(error));
  Object.defineProperties(copy, Object.getOwnPropertyDescriptors(error));
  copy.stack = error.stack;
  noteSource(copy, sourceOf(error));
  copy.response = hasResponse ? response : undefined;
  return withHidden(copy, { config, getResponse: () => response });
}

/** Adds fields that neither JSON nor a log shows. They are accessors, since `%o` prints even fields that are not enumerable. */
function withHidden<Target>(target: Target, fields: Record<string, unknown>): Target {
  for (const name of Object.keys(fields)) {
    Object.defineProperty(target, name, {
      get: () => fields[name],
      set: (value) => (fields[name] = value),
      configurable: true,
    });
  }
  return target;
}
