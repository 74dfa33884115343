// Every number by which a self-tuned circuit decides, with its reason. Those that the manual names are promises.

/** The usual latency of a kind of call. */
export const LATENCY = {
  /** It is known after this many answers, once this share of the calls begun by then have ended: the fastest come first. */
  firstAnswers: 8,
  endedShare: 0.8,
  /** The slowest of this many answers is about the 97th percentile. */
  groupAnswers: 32,
  /** The usual is the best of this many periods of this length, so that a queue does not become usual while it builds. */
  periods: 4,
  periodMs: 5000,
  /** Covers the event loop's own delays. */
  marginMs: 50,
} as const;

/** The failures that open a circuit. */
export const TRIP = {
  /** No failure rate above this is taken as usual, so a dependency that is broken from boot still trips. */
  toleratedRate: 0.3,
  /** The lead of failures over successes that the tolerated rate reaches less than once in a billion calls. */
  decisiveLead: 24,
  /** Failures come in clumps, as when a connection drops, so a shorter lead must also last this long. */
  lastingMs: 1000,
  /** A lead is weighed against this many calls: few, so that a new error floor is soon learned. */
  recentCalls: 256,
} as const;

/** Calls that get no answer. */
export const SILENCE = {
  /** More than most apps keep in slow work at once, and few enough to spare their sockets and memory. */
  overdueCalls: 64,
  /** One or two calls that take very long may just be long jobs. */
  fewestCalls: 3,
  /** Longer than a cold start, a failover or a pause for garbage collection. */
  shortestMs: 10_000,
  /** Proxies end a request that is quiet for this long, so little correct work takes longer. */
  longestMs: 60_000,
  /** A dependency may become this many times slower and still answer before its calls count as hung. */
  slowdown: 40,
} as const;

/** The kinds of call that a circuit tells apart. */
export const KINDS = {
  /** More than the endpoints that an app uses of one API. Others share one kind. */
  most: 128,
  /** The new words in one place of a path that get a kind on first sight, each minute: too few failures to trip. */
  newWords: 16,
  /** One failure says nothing about a kind, so it takes this many in a row to set it apart. */
  failuresApart: 2,
} as const;

/** Finding out that an outage is over. */
export const PROBES = {
  /** A failure that comes at once costs little, so probes are never further apart than this. So are the tests of a silence. */
  everyMs: 1000,
  /** Closer probes would mostly add noise to the events. */
  shortestGapMs: 250,
  /** Neither a hang nor a dependency's Retry-After keeps a circuit open for longer than this. */
  longestGapMs: 60_000,
  /** Keeps instances from probing in step. */
  jitter: 0.2,
  /** A failure speaks for its kind for this long, and a probe out of turn goes at most this often. */
  recentMs: 5000,
  /** One request may fail, or be told to wait, on its own account. This many in a row speak for the dependency. */
  inARow: 3,
  /** A call does not wait for a probe whose kind is this many times slower than its own. */
  slowerKind: 10,
  /** After this long with no call, what a circuit knew of its dependency or of a kind is out of date. */
  staleMs: 60_000,
} as const;

/** The limit on the calls in flight, in a recovery or against a growing queue. */
export const LIMIT = {
  /** Harmless to a weak dependency, and a quiet service never notices it. Fewer calls than this are no queue. */
  first: 4,
  /** An answer is late this far from its usual latency to its time limit, which leaves room to react. */
  lateShare: 1 / 4,
  /** One late answer or failure may be chance. This many in a row, or ahead of the successes, are congestion. */
  congestion: 3,
  /** A cut to this share must show in the latency or the failures, if load is their cause. */
  cutShare: 1 / 3,
  /** It has helped if the latency falls below this share of what it was. */
  helpfulShare: 0.7,
  /** A queue that takes this share of the time limit to clear is full. The rate that says so is the best one seen. */
  fullShare: 0.9,
  /** Other instances may not have cut their load yet, so it takes this many cuts in vain to lift the limit. */
  vainCuts: 3,
  /** A higher failure rate is always treated as overload. */
  overloadRate: 0.4,
  /** The limit moves in steps of one call, or of this share of it if that is less. A cut is judged by as many calls. */
  steps: 10,
  /** The steps of AIMD. In balance, one call in thirteen fails. */
  onFailure: -1,
  onAnswer: 0.08,
  /** After congestion, slow start adds only this much for each answer. */
  gentleStart: 0.5,
  /** The circuit closes after this many answers and this long with no call held, or after `idleMs` with fewer. */
  calmAnswers: 12,
  calmMs: 2000,
  idleMs: 30_000,
} as const;

/** Calls that wait while a circuit is unsure. */
export const HOLD = {
  /** The longest wait, but for one that a silence ends. It equals the default timeout. */
  longestMs: 10_000,
  /** Once calls are refused, a long queue would only delay every answer, so the wait falls to this. */
  sheddingMs: 1000,
  /** Bounds the memory of one kind's waiting calls. Beyond it the oldest go first. */
  mostCalls: 10_000,
} as const;
