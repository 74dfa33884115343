// GraphQL, which reports errors with status 200.
import type { ErrorFields } from '../error-fields.js';
import type { Finding } from '../finding.js';
import { matches } from '../rules.js';

const CALLER_CODES =
  /^(BAD_USER_INPUT|BAD_REQUEST|UNAUTHENTICATED|FORBIDDEN|NOT_FOUND|GRAPHQL_(PARSE|VALIDATION)_FAILED)$/;

export function recogniseGraphql(error: ErrorFields): Finding | undefined {
  // A single GraphQLError is this process's own 4xx.
  if (blamesCaller(error)) return 'ignore';
  // The lists are those of graphql-request, of urql and Apollo Client 3, and of Apollo Client 4.
  const errors = error.response?.errors ?? error.graphQLErrors ?? error.errors;
  return Array.isArray(errors) && errors.length > 0 && errors.every(blamesCaller) ? 'client-error' : undefined;
}

function blamesCaller(error: ErrorFields | null | undefined): boolean {
  return matches(CALLER_CODES, error?.extensions?.code);
}
