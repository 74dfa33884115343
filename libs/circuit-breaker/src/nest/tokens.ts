// Text and registered symbols, so that the ESM and CommonJS builds agree on them. Those that Nest may have to name in
// an error, for a missing module or a cycle, are text that tells the reader where to look.

/** The registry, once the app's options are applied. */
export const REGISTRY = 'the registry, from CircuitBreakerModule.forRoot()';
/** The started `App`. Only the root module provides it. */
export const APP = 'the start of CircuitBreakerModule';
/** What `forRoot` or `forRootAsync` was given. */
export const OPTIONS = 'the options of CircuitBreakerModule';
/** A value provider: what `forFeature` was given. */
export const FEATURE = Symbol.for('nestjs-firebreak.feature');
/** A value provider: a function that adjusts the registry before any call. It stands in for the root module. */
export const PREPARE = Symbol.for('nestjs-firebreak.prepare');
/** The metadata key of `@SkipCircuitBreaker()`. */
export const SKIP = Symbol.for('nestjs-firebreak.skip');
