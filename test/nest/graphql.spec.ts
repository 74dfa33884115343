import { describe, expect, it } from '@jest/globals';
import { ApolloDriver } from '@nestjs/apollo';
import { Catch, Scope, UseFilters, UseGuards } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { Args, Context, GraphQLModule, Mutation, Query, ResolveField, Resolver } from '@nestjs/graphql';
import { CircuitBreaker, CircuitBreakerExceptionFilter, CircuitOpenError, Fallback } from 'nestjs-firebreak';
import { CODES, Refusing, RefusingGuard, refusingRoot } from './refusing.js';
import { serve } from './support.js';

const typeDefs = `
  type Item { price: String }
  type Query { handler(code: String): String, guard: String, bound: String, filtered: String, item: Item, spare: String }
  type Mutation { pay: String }
`;

@Catch(CircuitOpenError)
class Filter {
  catch(error) {
    return new Error(`own ${error.breaker}`);
  }
}

@Resolver('Item')
class Items {
  payments = 0;

  constructor(private readonly refusing: Refusing) {}

  @Query()
  handler(@Args('code') code: string) {
    return this.refusing.with(code);
  }

  @Query()
  @UseGuards(RefusingGuard)
  guard() {}

  @Query()
  @UseGuards(RefusingGuard)
  @UseFilters(CircuitBreakerExceptionFilter)
  bound() {}

  @Query()
  @UseFilters(Filter)
  filtered() {
    return this.refusing.with('CIRCUIT_OPEN');
  }

  @Query()
  item() {
    return {};
  }

  @ResolveField()
  price() {
    return this.refusing.with('CIRCUIT_OPEN');
  }

  @Query()
  @CircuitBreaker()
  @Fallback(() => 'spare')
  async spare(@Context() _context: unknown) {
    throw new Error('down');
  }

  @CircuitBreaker({ retry: { delay: 0 } })
  @Mutation()
  async pay() {
    throw new Error(`attempt ${++this.payments}`);
  }
}

async function start(options = {}, providers = []) {
  const graphql = GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs, ...options });
  const { app, request } = await serve({
    imports: [refusingRoot(), graphql],
    providers: [Refusing, Items, ...providers],
  });
  app.useLogger(false);
  return async (query) => {
    const headers = { 'content-type': 'application/json' };
    const response = await request('/graphql', { method: 'POST', headers, body: JSON.stringify({ query }) });
    const { errors, data } = await response.json();
    return errors?.[0] ?? data;
  };
}

it('a GraphQL client gets the code in extensions, from resolvers and guards', async () => {
  const errorOf = await start();
  for (const code of CODES) expect((await errorOf(`{ handler(code: "${code}") }`)).extensions).toMatchObject({ code });
  const error = await errorOf('{ guard }');
  expect(error).toMatchObject({
    path: ['guard'],
    extensions: { code: 'CIRCUIT_OPEN', retryAfterMs: expect.any(Number) },
  });
  expect((await errorOf('{ bound }')).extensions).toMatchObject({ code: 'CIRCUIT_OPEN' });
  expect(JSON.stringify(error)).not.toMatch(/secret|tenant/);
});

it("a resolver's filter for our error answers", async () => {
  expect((await (await start())('{ filtered }')).message).toBe('own CIRCUIT_OPEN');
});

describe.each(['DEFAULT', 'REQUEST'])("the app's global filter of scope %s", (scope) => {
  const startWith = (useClass) => start({}, [{ provide: APP_FILTER, useClass, scope: Scope[scope] }]);
  const query = '{ handler(code: "CIRCUIT_OPEN") }';

  it('answers', async () => {
    expect((await (await startWith(Filter))(query)).message).toBe('own CIRCUIT_OPEN');
  });

  it("leaves the client the code, and not the breaker's name, if it returns nothing", async () => {
    @Catch()
    class Silent {
      catch() {}
    }
    const error = await (await startWith(Silent))(query);
    expect(error).toMatchObject({
      message: expect.not.stringMatching(/Breaker/),
      extensions: { code: 'CIRCUIT_OPEN' },
    });
  });
});

it("a field resolver gives the code in extensions with filters on, and otherwise in Apollo's originalError", async () => {
  const query = '{ item { price } }';
  const code = { code: 'CIRCUIT_OPEN' };
  expect((await (await start({ fieldResolverEnhancers: ['filters'] }))(query)).extensions).toMatchObject(code);
  expect((await (await start())(query)).extensions.originalError).toMatchObject(code);
});

it('a mutation is not retried', async () => {
  expect((await (await start())('mutation { pay }')).message).toBe('attempt 1');
});

it("a fallback answers for a resolver that takes @Context(), which is no route's @Res()", async () => {
  expect(await (await start())('{ spare }')).toEqual({ spare: 'spare' });
});
