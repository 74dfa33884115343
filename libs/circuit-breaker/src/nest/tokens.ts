// Registered symbols, so that the ESM and CommonJS builds agree on them.

/** The registry, once the app's options are applied. */
export const REGISTRY = Symbol.for('nestjs-firebreak.registry');
/** The started `App`. Only the root module provides it. */
export const APP = Symbol.for('nestjs-firebreak.app');
/** What `forRoot` or `forRootAsync` was given. */
export const OPTIONS = Symbol.for('nestjs-firebreak.options');
/** A value provider: what `forFeature` was given. */
export const FEATURE = Symbol.for('nestjs-firebreak.feature');
/** A value provider: a function that adjusts the registry before any call. It stands in for the root module. */
export const PREPARE = Symbol.for('nestjs-firebreak.prepare');
/** Metadata on a controller that `CircuitBreakerInterceptor` must leave alone. */
export const NEVER_SHED = Symbol.for('nestjs-firebreak.never-shed');
