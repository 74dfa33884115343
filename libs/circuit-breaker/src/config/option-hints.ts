// What to say about an option that does not exist. Advice that is wrong does more harm than none, because the option
// that it names would load and mean something else.
import { distance } from 'fastest-levenshtein';

/** What to write here, and the names that opossum, cockatiel and Resilience4j have for it. */
const EQUIVALENTS: Record<string, string> = {
  "openFor, such as '30s'": 'resetTimeout halfOpenAfter waitDurationInOpenState',
  "window, such as '10s'": 'rollingCountTimeout',
  "window: { calls: 100 } for a number of calls, or window: '10s' for a time":
    'slidingWindowSize slidingWindowType windowSize',
  "trip: { failureRate: '50%' }": 'errorThresholdPercentage failureRateThreshold',
  "trip: { failureRate: '50%' } for a share, or trip: { consecutiveFailures: 5 } for a count":
    'threshold failureThreshold breaker',
  "trip: { slowCallRate: '50%', slowCallDuration: '2s' }": 'slowCallRateThreshold slowCallDurationThreshold',
  minimumCalls: 'volumeThreshold minimumNumberOfCalls',
  minimumCallsPerSecond: 'minimumRps',
  'probes, all of which must succeed': 'halfOpenSampling permittedNumberOfCallsInHalfOpenState',
  "classify, and return 'success' for an error that says nothing against the dependency": 'errorFilter',
  "classify, and return 'failure' for the errors that count": 'recordExceptions recordFailurePredicate',
  ignoreErrors: 'ignoreExceptions',
  'observeOnly: true for a circuit that refuses nothing': 'enabled',
  "timeout, such as '2s', or rateLimit.maxWait for a rate limiter's wait": 'timeoutDuration',
  "retry: { attempts }, which includes the first call: add one to a number of retries, such as cockatiel's maxAttempts":
    'maxAttempts maxRetries retries',
  'retry: { delay, maxDelay, factor }': 'backoff initialDelay waitDuration exponent exponentialBackoffMultiplier',
  'bulkhead: { maxConcurrent }': 'capacity maxConcurrentCalls',
  'bulkhead: { maxQueued, queueTimeout }': 'queue maxWaitDuration',
  "rateLimit: { limit: 100, per: '1s' }": 'limitForPeriod limitRefreshPeriod',
  '@Signal(), or the signal that execute() passes': 'abortController autoRenewAbortController',
  'lastGood(), which answers only after a failure or a refusal': 'cache cacheTTL cacheGetKey cacheSize',
};

/** Advice on other libraries' options, by name. */
export const FOREIGN_HINTS: ReadonlyMap<string, string> = new Map(
  Object.entries(EQUIVALENTS).flatMap(([ours, theirs]) =>
    theirs.split(' ').map((name) => [name, `unknown option. Use ${ours}`] as const),
  ),
);

/** Names the option that `name` misspells. Otherwise it gives the hint for that name, or lists all the options. */
export function adviceOn(name: string, known: readonly string[], hints: ReadonlyMap<string, string>): string {
  const meant = known.find((option) => isMisspelling(name, option));
  if (meant !== undefined) return `unknown option. Did you mean "${meant}"?`;
  const hint = [...hints].find(([other]) => isMisspelling(name, other));
  return hint?.[1] ?? `unknown option. Expected one of: ${known.join(', ')}.`;
}

/**
 * The same words in another style (`open_for`, `timeoutMs`), one wrong letter, or two letters swapped. A name that is
 * any further away is often another option: `resetTimeout` is no `timeout`, and `minDelay` is no `maxDelay`.
 */
function isMisspelling(name: string, option: string): boolean {
  const [typed, wanted] = [name.slice(0, 200).toLowerCase(), option.toLowerCase()];
  if ([wanted, `${wanted}ms`].includes(typed.replace(/[-_ ]/g, ''))) return true;
  const edits = distance(typed, wanted);
  return edits === 1 || (edits === 2 && [...typed].sort().join() === [...wanted].sort().join());
}
