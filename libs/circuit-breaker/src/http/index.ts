export { CircuitBreakerHttp, type AxiosLike } from './circuit-breaker-http.js';
export {
  CircuitBreakerHttpModule,
  type HttpAsyncOptions,
  type HttpOptionsFactory,
} from './circuit-breaker-http.module.js';
export type { HttpOptions } from './options.js';
