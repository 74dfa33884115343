/** What the errors of common clients may carry. Any field may be missing or of another type. */
export interface ErrorFields {
  name?: unknown;
  message?: unknown;
  code?: unknown;
  errno?: unknown;
  syscall?: unknown;
  sqlState?: unknown;
  type?: unknown;
  status?: unknown;
  statusCode?: unknown;
  details?: unknown;
  headers?: unknown;
  errors?: unknown;
  metadata?: { get?(key: string): unknown[] };
  response?: ErrorFields;
  config?: { signal?: { reason?: unknown } };
  $metadata?: { httpStatusCode?: unknown };
  $response?: ErrorFields;
  $retryable?: { throttling?: unknown };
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
      // `driverError` is TypeORM's word for a cause, and `original` Sequelize's.
      link = (link.cause ?? link.driverError ?? link.original) as ErrorFields | null;
    }
  } catch {
    // A getter that throws ends the chain.
  }
  return chain;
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
