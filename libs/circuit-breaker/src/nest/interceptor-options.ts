import type { ExecutionContext } from '@nestjs/common';
import { z } from 'zod';
import type { Key } from '../config/key.js';
import type { CallOptions, Flag } from '../config/options.js';
import { CALL_HINTS, group } from '../config/schema.js';
import { flag } from '../config/values.js';
import { methodSchema } from './protected-methods.js';

/** Options for one use of `CircuitBreakerInterceptor`. */
export interface InterceptorOptions extends CallOptions {
  /** Chooses the request's circuit. An empty key uses the breaker's own. Default: one circuit for each handler. */
  key?(context: ExecutionContext): Key;
  /** Cancels an HTTP request's protected calls if its client leaves before the response has ended. Default: `false`. */
  abortOnDisconnect?: Flag;
  /** The HTTP header in which a caller may shorten `deadline`, in milliseconds. Default: none. */
  deadlineHeader?: string;
}

const HEADER_EXPECTED = "expected the name of a header, such as 'x-deadline-ms'";

export const interceptorSchema = group(
  {
    ...methodSchema.shape,
    abortOnDisconnect: flag,
    deadlineHeader: z
      .string(HEADER_EXPECTED)
      .regex(/^[\w!#$%&'*+.^`|~-]+$/, HEADER_EXPECTED)
      .toLowerCase(),
  },
  CALL_HINTS,
);
