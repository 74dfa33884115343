import type { AxiosInstance, AxiosRequestConfig, InternalAxiosRequestConfig } from 'axios';
import { processWide } from '../errors/brand.js';
import { protectAdapter } from './axios-adapter.js';
import { restoreResponse } from './axios-errors.js';
import { requireAxiosVersion } from './built-in-adapter.js';
import type { Router } from './router.js';

/** An `HttpService` of `@nestjs/axios`. `instance` is the field that it gives its subclasses. */
export interface HttpService {
  instance: AxiosInstance;
}

/** It is known by its shape, so that an app without `@nestjs/axios` need not install it. */
export function isHttpService(provider: unknown): provider is HttpService {
  if (!('axiosRef' in Object(Object.getPrototypeOf(Object(provider))))) return false;
  const { instance, axiosRef } = provider as Partial<HttpService> & { axiosRef: unknown };
  return instance?.interceptors !== undefined && instance === axiosRef;
}

/** Where each method of axios takes its config. */
const CONFIG_INDEX = {
  get: 1,
  delete: 1,
  head: 1,
  options: 1,
  post: 2,
  put: 2,
  patch: 2,
  query: 2,
  postForm: 2,
  putForm: 2,
  patchForm: 2,
};

/** The instances that some app in this process has added its interceptor to. */
const intercepted = processWide('axios-instances', () => new WeakSet<AxiosInstance>());

/** The axios instances that one app protects. */
export class AxiosInstances {
  /** The services that were given a view, each with the instance that it had. */
  readonly shared = new Map<HttpService, AxiosInstance>();
  private readonly known = new Set<AxiosInstance>();
  private readonly undos: (() => void)[] = [];

  constructor(private readonly router: Router) {}

  protect(instance: AxiosInstance): void {
    if (this.known.has(instance)) return;
    requireAxiosVersion(instance);
    const protectConfig = (config: InternalAxiosRequestConfig): InternalAxiosRequestConfig => {
      config.adapter = protectAdapter(this.router, instance, config.adapter);
      return config;
    };
    let lastId: number | undefined = undefined;
    // This one is added as the first request begins, so that it comes after the app's own interceptors.
    const runWhen = (): boolean => {
      lastId ??= instance.interceptors.response.use(undefined, restoreResponse);
      return true;
    };
    const id = instance.interceptors.request.use(protectConfig, undefined, { synchronous: true, runWhen });
    this.known.add(instance);
    intercepted.add(instance);
    this.undos.push(() => {
      instance.interceptors.request.eject(id);
      if (lastId !== undefined) instance.interceptors.response.eject(lastId);
      intercepted.delete(instance);
    });
  }

  /**
   * A plain `HttpModule` uses the default instance of axios, which belongs to the whole process, and two apps that
   * import one module share its instance. Such an instance is left as it is, and the service gets a view of it.
   */
  protectService(service: HttpService): void {
    const { instance } = service;
    if (this.known.has(instance)) return;
    const isShared = 'Axios' in instance || intercepted.has(instance);
    if (!isShared) return this.protect(instance);
    requireAxiosVersion(instance);
    this.known.add((service.instance = this.viewOf(instance)));
    this.shared.set(service, instance);
  }

  undo(): void {
    for (const undo of this.undos.splice(0)) undo();
    for (const [service, instance] of this.shared) service.instance = instance;
    this.shared.clear();
    this.known.clear();
  }

  /** It has the very `defaults` and `interceptors` of the instance, and protects only the requests made through it. */
  private viewOf(instance: AxiosInstance): AxiosInstance {
    const call = (method: string, args: unknown[], index: number): unknown => {
      const config = args[index] as AxiosRequestConfig | undefined;
      const adapter = protectAdapter(this.router, instance, config?.adapter ?? instance.defaults.adapter);
      args[index] = { ...config, adapter };
      // A test's mock of the method may give a plain value.
      return Promise.resolve(Reflect.get(instance, method)(...args)).catch(restoreResponse);
    };
    const request = (...args: unknown[]): unknown => call('request', args, typeof args[0] === 'string' ? 1 : 0);
    const methods = Object.entries(CONFIG_INDEX)
      .filter(([method]) => method in instance)
      .map(([method, index]) => [method, (...args: unknown[]) => call(method, args, index)]);
    return Object.assign(request, instance, { request }, Object.fromEntries(methods));
  }
}
