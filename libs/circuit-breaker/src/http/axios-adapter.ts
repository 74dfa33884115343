// A request is protected at its adapter, which is inside every interceptor and transform, so those run once.
import type {
  AxiosAdapter,
  AxiosRequestConfig,
  AxiosResponse,
  AxiosStatic,
  InternalAxiosRequestConfig as Config,
} from 'axios';
import { CircuitBreakerError } from '../errors/errors.js';
import { AxiosRequest } from './axios-request.js';
import { HttpCall } from './http-call.js';
import type { Router } from './router.js';

type AdapterOption = AxiosRequestConfig['adapter'];

const PROTECTED = Symbol.for('nestjs-firebreak.adapter');

/** The configs that an adapter of the user's is sending. It may wrap one of ours, from the config's first sending. */
const sending = new WeakSet<Config>();

/** It is loaded on first use, so an app that has only `fetch` need not install it. */
let axios: AxiosStatic | undefined;

async function loadAxios(): Promise<void> {
  axios = (await import('axios')).default;
}

/** An adapter that sends through the router, and then through the adapter that the request would have had. */
export function protectAdapter(router: Router, option: AdapterOption): AxiosAdapter {
  if (typeof option === 'function' && PROTECTED in option) return option;

  const protectedAdapter = (config: Config): Promise<AxiosResponse> => {
    if (axios === undefined && typeof option !== 'function') return loadAxios().then(() => protectedAdapter(config));
    if (config.adapter === protectedAdapter) config.adapter = option;
    const adapter = typeof option === 'function' ? noteSending(option) : builtInAdapter(option, config);
    const request = new AxiosRequest(adapter, config);
    const destination = config.socketPath ? router.findSocket(config.socketPath) : router.find(request.address);
    if (destination === undefined || sending.has(config)) return adapter(config);
    return new HttpCall(destination, request).start().catch((error: unknown) => passOn(error, config));
  };
  protectedAdapter[PROTECTED] = true;
  return protectedAdapter;
}

function builtInAdapter(option: AdapterOption, config: Config): AxiosAdapter {
  // The `fetch` adapter is made for the config's `env`. The types of axios leave that argument out.
  const getAdapter: (option: AdapterOption, config: Config) => AxiosAdapter = axios!.getAdapter;
  return getAdapter(option || axios!.defaults.adapter, config);
}

function noteSending(adapter: AxiosAdapter): AxiosAdapter {
  return async (config) => {
    sending.add(config);
    try {
      return await adapter(config);
    } finally {
      sending.delete(config);
    }
  };
}

/**
 * axios takes the `response` of an adapter's error for an answer, and writes to it. That of our errors is the body
 * that Nest sends, so they are thrown from the next step instead, where axios passes them on untouched.
 */
function passOn(error: unknown, config: Config): AxiosResponse {
  if (!(error instanceof CircuitBreakerError)) throw error;
  const { transformResponse } = config;
  config.transformResponse = () => {
    config.transformResponse = transformResponse;
    throw error;
  };
  return { data: undefined, status: error.getStatus(), statusText: '', headers: {}, config };
}
