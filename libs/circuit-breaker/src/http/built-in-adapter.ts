// An instance of axios names its adapter, and has no way to hand it out.
import type {
  AxiosAdapter,
  AxiosError,
  AxiosInstance,
  AxiosRequestConfig,
  AxiosStatic,
  InternalAxiosRequestConfig as Config,
} from 'axios';
import { once } from 'es-toolkit';
import { requirePeerVersion } from '../errors/peer-version.js';

export type AdapterOption = AxiosRequestConfig['adapter'];

/** The copy of axios that this package finds. It is loaded on first use, and is `null` if there is none. */
let axios: AxiosStatic | null | undefined;
let checkedVersion = '';

const loadAxios = once(async () => {
  axios = (await import('axios').catch(() => undefined))?.default ?? null;
});

/**
 * Throws if this is known to be an axios before 1.6. Only the default instance tells its version. One that 0.x created
 * holds its adapter as a function, and lacks the `constructor` that 1.x copies onto it.
 */
export function requireAxiosVersion(instance: AxiosInstance & { VERSION?: string }): void {
  const isOfVersion0 =
    typeof instance === 'function' &&
    typeof instance.defaults?.adapter === 'function' &&
    !Object.hasOwn(instance, 'constructor');
  requirePeerVersion('http', 'axios', !isOfVersion0 && !/^(0|1\.[0-5])\./.test(instance.VERSION ?? ''));
}

/** Whether the option chooses the `http` adapter, as the default does. */
export function isHttpAdapter(option: AdapterOption): boolean {
  return (Array.isArray(option) ? option.find((name) => name !== 'xhr') : option || 'http') === 'http';
}

/** Sends with the adapter that `option` names, from the instance's own copy of axios, whose error classes it has. */
export function builtInAdapter(instance: AxiosInstance, option: AdapterOption): AxiosAdapter {
  return function adapter(config): ReturnType<AxiosAdapter> {
    if (axios === undefined) return loadAxios().then(() => adapter(config));
    if (config.headers.constructor !== axios?.AxiosHeaders) return sendThroughCopy(instance, option, config);
    if (axios.VERSION !== checkedVersion) requireAxiosVersion(axios);
    checkedVersion = axios.VERSION;
    // This spares the request a second pass through axios. The `fetch` adapter is made for the config's `env`.
    const getAdapter: (option: AdapterOption, config: Config) => AxiosAdapter = axios.getAdapter;
    return getAdapter(option || axios.defaults.adapter, config)(config);
  };
}

const bareInstances = new WeakMap<AxiosInstance, AxiosInstance>();

/** An instance of the same copy of axios. It takes a finished config through `prepared`, so nothing is merged into it. */
function bareInstanceOf(instance: AxiosInstance): AxiosInstance {
  let bare = bareInstances.get(instance);
  if (bare === undefined) {
    bare =
      typeof instance === 'function' ? instance.create() : (new (Object(instance).constructor)({}) as AxiosInstance);
    bare.interceptors.request.use((config) => Reflect.get(config, 'prepared')(), undefined, { synchronous: true });
    bareInstances.set(instance, bare);
  }
  return bare;
}

function sendThroughCopy(instance: AxiosInstance, adapter: AdapterOption, config: Config): ReturnType<AxiosAdapter> {
  const prepared = (): Config => ({ ...config, adapter, transformRequest: [], transformResponse: [] });
  const sent = bareInstanceOf(instance).request({ prepared } as AxiosRequestConfig);
  return withConfig(sent, config, (other) => other !== undefined);
}

/** Puts `config` on the answer or the error, in place of a copy that was sent. */
export function withConfig(
  sent: ReturnType<AxiosAdapter>,
  config: Config,
  isCopy: (other: Config | undefined) => boolean,
): ReturnType<AxiosAdapter> {
  const restore = <Holder extends { config?: Config } | undefined>(holder: Holder): Holder => {
    if (holder && isCopy(holder.config)) holder.config = config;
    return holder;
  };
  return sent.then(restore, (error?: AxiosError) => {
    restore(error?.response);
    throw restore(error);
  });
}
