import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

const app = await NestFactory.create(AppModule);
app.enableShutdownHooks();
// Loopback only: anyone who can reach this shop can break its dependencies and force its breakers.
await app.listen(Number(process.env.PORT || 3000), '127.0.0.1');

const url = await app.getUrl();
const logger = new Logger('Shop');
logger.log(`Shop:      ${url}/products/1`);
logger.log(`Health:    ${url}/health`);
logger.log(`Dashboard: ${url}/breakers`);
logger.log(`Outage:    curl -X POST ${url}/fakes/recommendations/fail`);
