// How Nest chooses an exception filter, and how one of ours takes its place among the app's.
import { Catch, type ArgumentsHost, type ExceptionFilter, type Type } from '@nestjs/common';
import { difference } from 'es-toolkit/array';
import type { AppModule } from './explorer.js';
import { caughtTypesOf, filtersOf, setFilters } from './handlers.js';

/** The class of a filter for the errors that `matches` accepts. Nest asks by `instanceof`. */
export function filterClass<Thrown>(
  matches: (error: unknown) => boolean,
  answer?: (error: Thrown, host: ArgumentsHost) => unknown,
): Type<ExceptionFilter> {
  class Matching {
    static [Symbol.hasInstance](error: unknown): boolean {
      return matches(error);
    }
  }
  @Catch(Matching)
  class CircuitBreakerErrorFilter implements ExceptionFilter {
    catch(error: Thrown, host: ArgumentsHost): unknown {
      return answer?.(error, host);
    }
  }
  return CircuitBreakerErrorFilter;
}

/** The filters that one app adds to classes. */
export class ClassFilters {
  private readonly tokens = new Map<Type, Type>();

  /**
   * Has Nest ask the filter after the class's own, and before the global ones. Apps may share a class, so the class
   * gets a token, which in other apps is a filter that catches nothing.
   */
  add(module: AppModule, type: Type, filter: ExceptionFilter): void {
    let token = this.tokens.get(type);
    if (token === undefined) {
      this.tokens.set(type, (token = filterClass(() => false)));
      setFilters(type, [token, ...filtersOf(type)]);
    }
    module.addInjectable({ provide: token, useValue: filter }, 'filter');
  }

  clear(): void {
    // A subclass has those of its parent too.
    const tokens = [...this.tokens.values()];
    for (const type of this.tokens.keys()) setFilters(type, difference(filtersOf(type), tokens));
    this.tokens.clear();
  }
}

/** Whether Nest would give the error to a filter of this class. */
export function catches(filterType: object, error: unknown): boolean {
  const types = caughtTypesOf(filterType);
  return types.length === 0 || types.some((type) => error instanceof type);
}

/** The filter that Nest would choose: the last that matches. */
export function chooseFilter(filters: readonly ExceptionFilter[], error: unknown): ExceptionFilter | undefined {
  return filters.findLast((filter) => typeof filter?.catch === 'function' && catches(filter.constructor, error));
}
