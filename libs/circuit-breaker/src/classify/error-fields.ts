/** What the errors of common clients may carry. Any field may be missing or of another type. */
export interface ErrorFields {
  name?: unknown;
  message?: unknown;
  code?: unknown;
  errno?: unknown;
  syscall?: unknown;
  sqlState?: unknown;
  originalCode?: unknown;
  errorCode?: unknown;
  errorLabels?: unknown;
  type?: unknown;
  kind?: unknown;
  status?: unknown;
  statusCode?: unknown;
  details?: unknown;
  rawMessage?: unknown;
  headers?: unknown;
  error?: ErrorFields;
  errors?: unknown;
  graphQLErrors?: unknown;
  extensions?: { code?: unknown };
  retryAfterMs?: unknown;
  metadata?: unknown;
  meta?: { code?: unknown; driverAdapterError?: unknown };
  response?: ErrorFields;
  config?: { signal?: { reason?: unknown } };
  $metadata?: { httpStatusCode?: unknown };
  $response?: ErrorFields;
  $retryable?: { throttling?: unknown };
  CancellationReasons?: unknown;
  getStatus?(): number;
  getError?(): unknown;
  cause?: unknown;
  driverError?: unknown;
  original?: unknown;
}

const DEEPEST = 10;

/** The error, then what it wraps. `instanceof Error` is no test: `ClientProxy` throws plain objects. */
export function chainOf(error: unknown): ErrorFields[] {
  const chain: ErrorFields[] = [];
  let link = error as ErrorFields | null;
  try {
    while (typeof link === 'object' && link !== null && chain.length < DEEPEST) {
      chain.push(link);
      // TypeORM, Sequelize and Prisma each have their own word for a cause.
      link = (link.cause ?? link.driverError ?? link.original ?? link.meta?.driverAdapterError) as ErrorFields | null;
    }
  } catch {
    // A getter that throws ends the chain.
  }
  return chain;
}

/** Tells an error from a user's data. Reading `stack` would make V8 format it, which costs more than the whole call. */
export function hasStack(value: unknown): boolean {
  return typeof value === 'object' && value !== null && 'stack' in value;
}

export function httpStatusOf(error: ErrorFields): number | undefined {
  if (typeof error.getStatus === 'function') return error.getStatus();
  const { response, $metadata } = error;
  return [response?.status, response?.statusCode, error.statusCode, error.status, $metadata?.httpStatusCode].find(
    (status): status is number => typeof status === 'number' && status >= 200 && status <= 599,
  );
}

/** A bare numeric `code` is not enough: MongoDB and `DOMException` have one too. */
export function grpcCodeOf(error: ErrorFields): number | undefined {
  return typeof error.code === 'number' && 'details' in error && 'metadata' in error ? error.code : undefined;
}

/** The error's name, or that of its class: the errors of OpenAI, node-redis and others are all named 'Error'. */
export function nameOf(error: ErrorFields): unknown {
  return error.name === 'Error' ? error.constructor?.name : error.name;
}

/** A header of the answer that an error carries, or an entry of its gRPC metadata. `name` is in lower case. */
export function headerOf(error: ErrorFields, name: string): string | undefined {
  const headers = error.response?.headers ?? error.$response?.headers ?? error.headers ?? error.metadata;
  if (typeof headers !== 'object' || headers === null) return undefined;
  const found: unknown =
    'get' in headers && typeof headers.get === 'function'
      ? headers.get(name)
      : Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  // grpc-js gives a list of values, where `Headers` gives one text.
  const value: unknown = Array.isArray(found) ? found[0] : found;
  return value === undefined || value === null ? undefined : String(value).trim();
}
