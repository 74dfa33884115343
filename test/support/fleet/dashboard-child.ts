// An app with a dashboard, which shares its state on the Redis whose port is its argument. It sends its parent its URL.
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import { CircuitBreakerModule } from 'nestjs-firebreak';
import { CircuitBreakerDashboardModule } from 'nestjs-firebreak/dashboard';
import { redisState } from 'nestjs-firebreak/redis';

const sharedState = redisState(new Redis(Number(process.argv[2]), '127.0.0.1', { lazyConnect: true }), {
  prefix: 'shop',
});
const imports = [
  CircuitBreakerModule.forRoot({ breakers: { payments: {} }, sharedState }),
  CircuitBreakerDashboardModule.forRoot({ public: true, controls: true }),
];
const app = await NestFactory.create({ module: class AppModule {}, imports }, { logger: false });
await app.listen(0, '127.0.0.1');
process.on('disconnect', () => process.exit());
process.send!(await app.getUrl());
