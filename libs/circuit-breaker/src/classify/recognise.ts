// The built-in classifier: what an error or a value says about the dependency. Errors are known by their shape, so no
// client is imported. No list of clients is complete, so only recognised trouble is a 'failure'.
import { chainOf, type ErrorFields } from './error-fields.js';
import { recogniseAbort } from './families/abort.js';
import { recogniseGraphql } from './families/graphql.js';
import { recogniseGrpc } from './families/grpc.js';
import { recogniseHttp, recogniseHttpAnswer } from './families/http.js';
import { recogniseMongo } from './families/mongo.js';
import { recogniseNest } from './families/nest.js';
import { recogniseNetwork } from './families/network.js';
import { recogniseOrm } from './families/orm.js';
import { recogniseRedis } from './families/redis.js';
import { recogniseSql } from './families/sql.js';
import { isHttpAnswer } from './http-answer.js';
import type { OutcomeKind } from './outcome-kind.js';
import { lookUp, type Rule } from './rules.js';

export { isTimeout } from './families/abort.js';

/** The first family that knows an error decides. */
const FAMILIES: readonly ((error: ErrorFields) => OutcomeKind | undefined)[] = [
  recogniseNest,
  // ioredis names a lost connection 'AbortError', and AWS names it 'TimeoutError', so the aborts come after these.
  recogniseRedis,
  recogniseNetwork,
  recogniseAbort,
  recogniseGrpc,
  // An HTTP API's own error code may look like a SQLSTATE, so its status comes first.
  recogniseHttp,
  recogniseGraphql,
  recogniseOrm,
  recogniseSql,
  recogniseMongo,
];

/**
 * What a root cause says when no family knows it. `SyntaxError` and `AssertionError` are no bugs, because an outage can
 * look like either: `response.json()` on a gateway's HTML error page, or `assert(response.ok)`.
 */
const ROOT_CAUSES: readonly Rule[] = [
  // fetch reports every network error as a TypeError.
  ['failure', 'message', /^(fetch failed|Failed to fetch|terminated)$/],
  ['bug', 'name', /^(Type|Range|Reference|URI)Error$/],
  ['bug', 'code', /^(ERR_INVALID_(URL|CHAR|ARG_TYPE|ARG_VALUE)|UND_ERR_INVALID_ARG)$/],
];

export function recogniseValue(value: unknown): OutcomeKind {
  return isHttpAnswer(value) ? recogniseHttpAnswer(value as ErrorFields) : 'success';
}

/** The outermost error that is recognised decides. If none is, the root cause says whether the method has a bug. */
export function recogniseError(error: unknown): OutcomeKind {
  const chain = chainOf(error);
  const kind = firstOf(chain, (link) => firstOf(FAMILIES, (recognise) => recognise(link)));
  // An answer that a network error caused is the client's own invention, as when Connect calls a reset ABORTED.
  if (kind === 'client-error') return firstOf(chain, recogniseNetwork) ?? kind;
  return kind ?? lookUp(ROOT_CAUSES, chain.at(-1) ?? {}) ?? 'unknown-error';
}

function firstOf<T>(items: readonly T[], recognise: (item: T) => OutcomeKind | undefined): OutcomeKind | undefined {
  for (const item of items) {
    const kind = recognise(item);
    if (kind !== undefined) return kind;
  }
  return undefined;
}
