// The built-in classifier: what an error or a value says about the dependency. Errors are known by their shape, so no
// client is imported. No list of clients is complete, so only recognised trouble is a 'failure'.
import { chainOf, type ErrorFields } from './error-fields.js';
import { recogniseAbort } from './families/abort.js';
import { recogniseBroker } from './families/brokers.js';
import { recogniseGraphql } from './families/graphql.js';
import { recogniseGrpc } from './families/grpc.js';
import { recogniseHttp, recogniseHttpAnswer } from './families/http.js';
import { recogniseMongo } from './families/mongo.js';
import { recogniseNest } from './families/nest.js';
import { recogniseNetwork } from './families/network.js';
import { recogniseOrm } from './families/orm.js';
import { recogniseRedis } from './families/redis.js';
import { recogniseSmtp } from './families/smtp.js';
import { recogniseSql } from './families/sql.js';
import { kindOfFinding, type Finding } from './finding.js';
import { isHttpAnswer } from './http-answer.js';
import type { OutcomeKind } from './outcome-kind.js';
import { lookUp, type Rule } from './rules.js';

export { isTimeout } from './families/abort.js';

/** The first family that knows an error decides. */
const FAMILIES: readonly ((error: ErrorFields) => Finding | undefined)[] = [
  recogniseNest,
  // ioredis names a lost connection 'AbortError', as undici does a proxy's 502, and AWS names it 'TimeoutError',
  // so the aborts come after these.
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
  recogniseBroker,
  recogniseSmtp,
];

/**
 * What a root cause says when no family knows it. `SyntaxError` and `AssertionError` are no bugs, because an outage can
 * look like either: `response.json()` on a gateway's HTML error page, or `assert(response.ok)`.
 */
const ROOT_CAUSES: readonly Rule[] = [
  // fetch reports every network error as a TypeError.
  ['network', 'message', /^(fetch failed|Failed to fetch)$/],
  ['reset', 'message', /^terminated$/],
  ['bug', 'name', /^(Type|Range|Reference|URI)Error$/],
  ['bug', 'code', /^(ERR_INVALID_(URL|CHAR|ARG_TYPE|ARG_VALUE)|UND_ERR_INVALID_ARG)$/],
];

export function recogniseValue(value: unknown): OutcomeKind {
  return isHttpAnswer(value) ? kindOfFinding(recogniseHttpAnswer(value as ErrorFields)) : 'success';
}

/** The outermost error that is recognised decides. */
export function recogniseError(error: unknown): OutcomeKind {
  const chain = chainOf(error);
  const finding = firstOf(chain, findingOf) ?? findingOfRootCause(chain);
  // An answer that a network error caused is the client's own invention, as when Connect calls a reset ABORTED.
  return kindOfFinding(finding === 'client-error' ? (firstOf(chain, recogniseNetwork) ?? finding) : finding);
}

/** What the tables say of each error in a chain that they know. */
export function findingsOf(chain: readonly ErrorFields[]): Finding[] {
  const findings = chain.map(findingOf).filter((finding) => finding !== undefined);
  return findings.length > 0 ? findings : [findingOfRootCause(chain)];
}

function findingOf(error: ErrorFields): Finding | undefined {
  return firstOf(FAMILIES, (recognise) => recognise(error));
}

function findingOfRootCause(chain: readonly ErrorFields[]): Finding {
  return lookUp(ROOT_CAUSES, chain.at(-1) ?? {}) ?? 'unknown-error';
}

function firstOf<T>(items: readonly T[], recognise: (item: T) => Finding | undefined): Finding | undefined {
  for (const item of items) {
    const finding = recognise(item);
    if (finding !== undefined) return finding;
  }
  return undefined;
}
