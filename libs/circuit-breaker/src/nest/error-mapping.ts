// Gives our errors their transport's form, from exception filters. Nest runs a handler differently as soon as it has
// any interceptor, while a filter does nothing until an error is thrown.
import type { ArgumentsHost, ExceptionFilter, OnApplicationShutdown, OnModuleInit, Type } from '@nestjs/common';
import { BaseExceptionFilter, ContextIdFactory } from '@nestjs/core';
import type { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import { CircuitBreakerError } from '../errors/errors.js';
import type { Log } from '../metrics/log.js';
import { membersOf, type Member } from './explorer.js';
import { catches, chooseFilter, ClassFilters, filterClass } from './filters.js';
import { isEntryPoint, isEventHandler, isMessageHandler, isPatternHandler, methodsOf } from './handlers.js';
import { toRedelivery, watchForRedelivery } from './redelivery.js';
import { emitToSocket, hasResponse, setRetryAfter, toGraphqlError, toRpcException } from './transport-errors.js';
import type { Microservices } from './transport-errors.js';

/**
 * The filters of one app. Nest asks only one filter about an error, so ours stand before the app's global filters, and
 * hand the error on to the one that Nest would have chosen.
 */
export class ErrorMapping implements OnModuleInit, OnApplicationShutdown {
  private readonly classFilters = new ClassFilters();
  private microservices: Microservices | undefined = undefined;
  /** The app's global filters when Nest built its handlers. It ignores those that come later. */
  private appFilters: readonly ExceptionFilter[] = [];
  private readonly globalFilter = new (filterClass<CircuitBreakerError>(isOurs, (error, host) =>
    this.answer(error, host, this.appFilters),
  ))();

  constructor(
    private readonly modules: ModulesContainer,
    private readonly log: Log,
    private readonly config: ApplicationConfig,
    private readonly http: HttpAdapterHost,
  ) {}

  /** No global filter reaches a gateway, nor the microservices of a hybrid app, so their classes get one each. */
  async bindToMessageHandlers(): Promise<this> {
    for (const member of membersOf(this.modules)) {
      const methods = methodsOf(member.type);
      if (methods.some(isMessageHandler)) this.bind(member);
      if (!methods.some(isPatternHandler)) continue;
      this.microservices ??= await import('@nestjs/microservices');
      watchForRedelivery(member.type, this.microservices);
    }
    return this;
  }

  /** To be called once `main.ts` has added its global filters, and before the routes are built. */
  bindToRoutes(): void {
    if (this.config.getGlobalFilters().includes(this.globalFilter)) return;
    this.config.useGlobalFilters(this.globalFilter);
    // Nest asks request-scoped global filters before the others, so only a class's filter comes before them.
    if (this.config.getGlobalRequestFilters().length === 0) return;
    for (const member of membersOf(this.modules)) if (isEntryPoint(member.type)) this.bind(member);
  }

  onModuleInit(): void {
    this.appFilters = this.config.getGlobalFilters().filter((filter) => filter !== this.globalFilter);
  }

  onApplicationShutdown(): void {
    this.classFilters.clear();
  }

  private get isStandalone(): boolean {
    return !this.http.httpAdapter;
  }

  private bind({ module, type }: Member): void {
    const hasPatterns = methodsOf(type).some(isPatternHandler);
    // A filter cannot find the instances that Nest made for a message, so it leaves the error to them.
    const isForScopedFilter = (error: unknown): boolean =>
      hasPatterns &&
      this.isStandalone &&
      this.config
        .getGlobalRequestFilters()
        .some(({ isTransient, metatype }) => !isTransient && catches(Object(metatype), error));
    const Filter = filterClass<CircuitBreakerError>(
      (error) => isOurs(error) && !isForScopedFilter(error),
      (error, host) => this.answer(error, host, this.filtersBehind(host), type),
    );
    this.classFilters.add(module, type, new Filter());
  }

  /** The global filters that Nest would have asked, had the class's filter not caught the error. */
  private filtersBehind(host: ArgumentsHost): readonly ExceptionFilter[] {
    const transport = host.getType<string>();
    if (transport === 'ws') return [];
    // Nest does not tell whether a hybrid app has `inheritAppConfig`, and a filter written for HTTP fails on a message.
    if (transport === 'rpc' && !this.isStandalone) return [];
    const scoped = this.config.getGlobalRequestFilters().flatMap((filter) => {
      if (filter.isTransient) return filter.getStaticTransientInstances();
      if (transport === 'rpc') return [];
      const contextId = ContextIdFactory.getByRequest(host.getArgByIndex(transport === 'graphql' ? 2 : 0));
      const parent = contextId.getParent?.({ token: filter.token, isTreeDurable: filter.isDependencyTreeDurable() });
      return filter.getInstanceByContextId(parent ?? contextId);
    });
    return [...this.appFilters, ...scoped.flatMap((each) => (each?.isResolved ? each.instance : []))];
  }

  private answer(
    error: CircuitBreakerError,
    host: ArgumentsHost,
    filters: readonly ExceptionFilter[],
    type?: Type,
  ): unknown {
    const transport = host.getType<string>();
    if (transport === 'ws') return emitToSocket(error, host);

    if (transport === 'graphql') {
      const translation = toGraphqlError(error);
      const result: unknown = chooseFilter(filters, translation)?.catch(translation, host);
      if (result === undefined) throw translation;
      return result;
    }

    if (transport === 'rpc' && this.microservices !== undefined) {
      const translation = toRedelivery(error, host) ?? toRpcException(error, host, this.microservices);
      const result: unknown = chooseFilter(filters, translation)?.catch(translation, host);
      if (result !== undefined) return result;
      // Nobody hears the answer to an event, and Nest logs no error that a filter has caught.
      if (type !== undefined && methodsOf(type).some(isEventHandler))
        this.log.failure(`A handler of ${type.name}`, error);
      return new this.microservices.BaseRpcExceptionFilter().catch(translation, host);
    }

    // Where another package runs the handler, Nest throws the error on if no filter returns anything.
    if (!hasResponse(host)) return chooseFilter(filters, error)?.catch(error, host);
    setRetryAfter(error, host);
    return (chooseFilter(filters, error) ?? new BaseExceptionFilter(this.http.httpAdapter)).catch(error, host);
  }
}

function isOurs(error: unknown): boolean {
  return error instanceof CircuitBreakerError;
}
