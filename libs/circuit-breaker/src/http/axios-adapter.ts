// A request is protected at its adapter, which is inside every interceptor and transform, so those run once.
import type { AxiosAdapter, AxiosInstance, AxiosResponse, InternalAxiosRequestConfig as Config } from 'axios';
import { passOn } from './axios-errors.js';
import { AxiosRequest } from './axios-request.js';
import { builtInAdapter, isHttpAdapter, type AdapterOption } from './built-in-adapter.js';
import { pastStandIn } from './global-fetch.js';
import { HttpCall } from './http-call.js';
import type { Router } from './router.js';

const PROTECTED = Symbol.for('nestjs-firebreak.adapter');

/** The configs that an adapter of the user's is sending. It may wrap one of ours, from the config's first sending. */
const sending = new WeakSet<Config>();

/** An adapter that sends through the router, and then through the adapter that the request would have had. */
export function protectAdapter(router: Router, instance: AxiosInstance, option: AdapterOption): AxiosAdapter {
  if (typeof option === 'function' && PROTECTED in option) return option;

  const protectedAdapter = (config: Config): Promise<AxiosResponse> => {
    if (config.adapter === protectedAdapter) config.adapter = option;
    const adapter = typeof option === 'function' ? noteSending(option) : builtInAdapter(instance, option);
    const isHttp = isHttpAdapter(option);
    // Any other adapter may send through the global `fetch`.
    const request = new AxiosRequest(isHttp ? adapter : (each) => pastStandIn(() => adapter(each)), config, isHttp);
    const destination = config.socketPath ? router.findSocket(config.socketPath) : router.find(request);
    if (destination === undefined || sending.has(config)) return adapter(config);
    return new HttpCall(destination, request)
      .start()
      .catch((error: unknown) => passOn(error, config, destination.origin));
  };
  protectedAdapter[PROTECTED] = true;
  return protectedAdapter;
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
