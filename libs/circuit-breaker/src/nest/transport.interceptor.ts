import {
  Inject,
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
  type OnModuleInit,
} from '@nestjs/common';
import {
  ApplicationConfig,
  HttpAdapterHost,
  MetadataScanner,
  ModulesContainer,
  type AbstractHttpAdapter,
} from '@nestjs/core';
import { catchError, type Observable } from 'rxjs';
import { processWide } from '../errors/brand.js';
import { CircuitBreakerError, type ErrorBody } from '../errors/errors.js';
import { classOf, wrappersOf } from './discovery.js';
import { isGateway, isMicroserviceHandler } from './handlers.js';
import { toTransportError } from './transport-errors.js';

/** Changes how our errors reach a client, and leaves the answer itself to the app's exception filters. */
class TransportInterceptor implements NestInterceptor {
  constructor(private readonly adapterHost?: HttpAdapterHost) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    return next.handle().pipe(
      catchError((error: unknown) => {
        if (!(error instanceof CircuitBreakerError)) throw error;
        if (context.getType() !== 'http')
          return toTransportError(error, context).then((mapped) => Promise.reject(mapped));
        const adapter = this.adapterHost?.httpAdapter;
        if (adapter) setRetryAfter(adapter, context.switchToHttp().getResponse(), error.getResponse() as ErrorBody);
        throw error;
      }),
    );
  }
}

/** It is kept in the metadata of classes, which apps may share, so it belongs to none. */
const forMessages = processWide('transport-interceptor', () => new TransportInterceptor());

/** Installs the interceptor wherever an error can leave the app. */
@Injectable()
export class TransportSetup implements OnModuleInit {
  constructor(
    @Inject(ApplicationConfig) config: ApplicationConfig,
    @Inject(ModulesContainer) modules: ModulesContainer,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
  ) {
    // Earlier than `APP_INTERCEPTOR` would, which puts it outside the app's own global interceptors.
    config.addGlobalInterceptor(new TransportInterceptor(adapterHost));

    // Gateways and a hybrid app's microservices may get no global interceptors.
    const scanner = new MetadataScanner();
    const controllers = new Set<object>([...modules.values()].flatMap((module) => [...module.controllers.values()]));
    for (const wrapper of wrappersOf(modules)) {
      const type = classOf(wrapper);
      if (type === undefined) continue;
      const methods = controllers.has(wrapper) ? scanner.getAllMethodNames(type.prototype) : [];
      if (!isGateway(type) && !methods.some((name) => isMicroserviceHandler(Reflect.get(type.prototype, name))))
        continue;
      const present: unknown[] = Reflect.getMetadata('__interceptors__', type) ?? [];
      if (!present.includes(forMessages)) Reflect.defineMetadata('__interceptors__', [forMessages, ...present], type);
    }
  }

  /** An error from a guard or a middleware passes no interceptor, so its answer is recognised on the way out. */
  onModuleInit(): void {
    const adapter = this.adapterHost.httpAdapter;
    if (!adapter) return;
    const reply = adapter.reply.bind(adapter);
    adapter.reply = (response: unknown, body: ErrorBody | undefined, statusCode?: number): unknown => {
      if (statusCode === 503 && body?.code !== undefined) setRetryAfter(adapter, response, body);
      return reply(response, body, statusCode);
    };
  }
}

function setRetryAfter(adapter: AbstractHttpAdapter, response: unknown, { retryAfterMs }: ErrorBody): void {
  if (typeof retryAfterMs !== 'number' || adapter.isHeadersSent(response)) return;
  adapter.setHeader(response, 'Retry-After', String(Math.max(1, Math.ceil(retryAfterMs / 1000))));
}
