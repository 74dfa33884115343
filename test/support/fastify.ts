// Nest's Fastify adapter loads @fastify/middie, which `require`s an ES module. Node can do that and Jest cannot, so
// the real module is imported here and handed to that `require`.
import { jest } from '@jest/globals';
import { createRequire } from 'node:module';

const middie = createRequire(import.meta.url).resolve('@fastify/middie');
const path = createRequire(middie).resolve('path-to-regexp');
const pathToRegexp = await import(path);
jest.doMock(path, () => pathToRegexp);

export const { FastifyAdapter } = await import('@nestjs/platform-fastify');
