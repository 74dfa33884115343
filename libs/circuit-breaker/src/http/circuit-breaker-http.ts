import type { AxiosInstance } from 'axios';
import type { AppServices } from '../breaker/app-services.js';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import { AxiosInstances, isHttpService } from './axios-instances.js';
import { FetchRequest } from './fetch-request.js';
import { fetchPastStandIn, protectGlobalFetch } from './global-fetch.js';
import { HttpCall } from './http-call.js';
import type { Router } from './router.js';
import { reportUnprotected } from './unprotected-report.js';

/** An axios instance, described by its shape so that these types do not need axios. */
export interface AxiosLike {
  readonly interceptors: { readonly request: { eject(id: number): void } };
}

/** Sends HTTP requests through the breaker of their host. `CircuitBreakerHttpModule` provides it to the whole app. */
export class CircuitBreakerHttp {
  /** @internal */
  readonly instances: AxiosInstances;
  private readonly firstFetch = globalThis.fetch;
  private isCallingGlobal = false;

  /** The global is read each time, for the sake of tracers and mocks. */
  private readonly globalFetch: typeof globalThis.fetch = (input, init) => {
    this.isCallingGlobal = true;
    try {
      return fetchPastStandIn(input, init);
    } finally {
      this.isCallingGlobal = false;
    }
  };

  /** A drop-in `fetch`. It needs no `this`, so it can be handed to any client that takes one. */
  readonly fetch: typeof globalThis.fetch = (input, init) => {
    // The app has made this function the global one, perhaps inside a wrapper, so the request has been here already.
    if (this.isCallingGlobal) return this.firstFetch.call(undefined, input, init);
    return this.send(this.globalFetch, input, init);
  };

  private readonly router: Router;
  private readonly undos: (() => void)[] = [];

  /** @internal */
  constructor(router: Router, runtime: AppServices) {
    this.router = router;
    this.instances = new AxiosInstances(router);
    if (router.options.globalFetch) this.undos.push(protectGlobalFetch(this.send.bind(this)));
    if (router.options.reportUnprotected) this.undos.push(reportUnprotected(runtime, router));
  }

  /**
   * Protects the requests of an axios instance or an `HttpService` until the app closes, and returns it. A second call
   * does nothing. A service needs this only in a constructor, a factory or a lazily loaded module.
   */
  protect<Client extends AxiosLike | { readonly axiosRef: AxiosLike }>(client: Client): Client {
    if (isHttpService(client)) this.instances.protectService(client);
    else if (isAxios(client)) this.instances.protect(client);
    else {
      throw new CircuitBreakerSetupError(
        `protect() got ${show(client)}: expected an axios instance, such as axios.create(), or an HttpService.`,
      );
    }
    return client;
  }

  /** @internal */
  letGo(): void {
    this.instances.undo();
    for (const undo of this.undos.splice(0)) undo();
  }

  private send(platformFetch: typeof fetch, ...[input, init]: Parameters<typeof fetch>): Promise<Response> {
    const address = typeof input === 'object' && input instanceof Request ? input.url : String(input);
    const request = new FetchRequest(platformFetch, address, input, init);
    const destination = this.router.find(request);
    return destination === undefined ? platformFetch(input, init) : new HttpCall(destination, request).start();
  }
}

function isAxios(client: unknown): client is AxiosInstance {
  return typeof (client as Partial<AxiosLike> | undefined)?.interceptors?.request?.eject === 'function';
}
