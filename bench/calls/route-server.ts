// A Nest app with twin routes. Argument `without` leaves the library out altogether.
import { Controller, Get, Injectable } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreaker, CircuitBreakerModule } from 'nestjs-firebreak';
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
  constructor(private readonly products: Products) {}

  @Get('a')
  plain(): Promise<object> {
    return this.products.plain();
  }

  @Get('b')
  guarded(): Promise<object> {
    return this.products.guarded();
  }
}

const imports = process.argv[2] === 'without' ? [] : [CircuitBreakerModule.forRoot()];
const app = await NestFactory.create(moduleWith({ imports, providers: [Products], controllers: [Routes] }), {
  logger: false,
});
await app.listen(0, '127.0.0.1');
process.on('disconnect', () => process.exit(0));
process.send!(await app.getUrl());
