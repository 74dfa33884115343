// Prints the milliseconds of one start-up step, in a process that has already loaded Nest.
import '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import 'rxjs';

const step = process.argv[2];
let started = performance.now();
const { CircuitBreaker } = await import('nestjs-firebreak');

if (step !== 'import') {
  const { boot, distinctClass, moduleWith, times } = await import('./case.js');
  started = performance.now();
  const providers = times(1000, (index) =>
    distinctClass(index, step === 'decorated' ? (CircuitBreaker() as MethodDecorator) : undefined),
  );
  if (step === 'decorated') await boot({ providers });
  else await NestFactory.createApplicationContext(moduleWith({ providers }), { logger: false });
}
console.log(performance.now() - started);
