// A Nest app that calls a protected method for `/b`, opossum for `/o`, and the plain method otherwise.
// Argument `without` leaves the module out, and `nesting` keeps its async context on.
import { Controller, Get, Injectable, Param } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreaker, CircuitBreakerModule, CircuitBreakerRegistry } from 'nestjs-firebreak';
import Opossum from 'opossum';
import { moduleWith } from './case.js';

@Injectable()
class Products {
  async plain(): Promise<object> {
    return { id: 1, name: 'A product' };
  }

  @CircuitBreaker()
  async guarded(): Promise<object> {
    return { id: 1, name: 'A product' };
  }
}

@Controller()
class Routes {
  private readonly opossum = new Opossum(() => this.products.plain(), { timeout: 10_000, enableSnapshots: false });

  constructor(private readonly products: Products) {}

  // One route for all, because Express takes longer to reach each later route.
  @Get(':kind')
  get(@Param('kind') kind: string): Promise<object> {
    if (kind === 'o') return this.opossum.fire();
    return kind === 'b' ? this.products.guarded() : this.products.plain();
  }
}

const mode = process.argv[2];
const imports = mode === 'without' ? [] : [CircuitBreakerModule.forRoot()];
const app = await NestFactory.create(moduleWith({ imports, providers: [Products], controllers: [Routes] }), {
  logger: false,
});
if (mode === 'nesting') {
  const breaker = app.get(CircuitBreakerRegistry).register('pending', { deadline: '1h', timeout: false });
  void breaker.execute(() => new Promise(() => {}));
}
await app.listen(0, '127.0.0.1');
process.on('disconnect', () => process.exit(0));
process.send!(await app.getUrl());
