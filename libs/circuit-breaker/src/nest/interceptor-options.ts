import type { ExecutionContext } from '@nestjs/common';
import { z } from 'zod';
import type { Key } from '../config/key.js';
import type { CallOptions, Flag } from '../config/options.js';
import { CALL_HINTS, group } from '../config/schema.js';
import { callback, flag } from '../config/values.js';
import type { Priority } from '../shedding/load-shedder.js';
import { methodSchema } from './protected-methods.js';

/** Options for one use of `CircuitBreakerInterceptor`. */
export interface InterceptorOptions extends CallOptions {
  /** Chooses the request's circuit. An empty key uses the breaker's own. Default: one circuit for each handler. */
  key?(context: ExecutionContext): Key;
  /** Refuses requests with `OverloadedError` while this process cannot keep up. Default: `false`. */
  shed?: Flag;
  /** With `shed`, `'low'` is refused first and `'high'` last. It is asked only while shedding. Default: `'normal'`. */
  priority?(context: ExecutionContext): Priority | undefined;
  /**
   * Cancels a request's protected calls if its HTTP or gRPC client leaves before the response has ended.
   * A gRPC client's deadline then also shortens `deadline`. Default: `false`.
   */
  abortOnDisconnect?: Flag;
  /** The HTTP header in which a caller may shorten `deadline`, in milliseconds. Default: none. */
  deadlineHeader?: string;
}

const HEADER_EXPECTED = "expected the name of a header, such as 'x-deadline-ms'";

export const interceptorSchema = group(
  {
    ...methodSchema.shape,
    shed: flag,
    priority: callback<(context: ExecutionContext) => unknown>("expected a function such as (context) => 'high'"),
    abortOnDisconnect: flag,
    deadlineHeader: z
      .string(HEADER_EXPECTED)
      .regex(/^[\w!#$%&'*+.^`|~-]+$/, HEADER_EXPECTED)
      .toLowerCase(),
  },
  CALL_HINTS,
);
