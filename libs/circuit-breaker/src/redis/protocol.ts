// The request that an instance sends to the script, and the script's reply. Times are milliseconds on Redis's clock.
// Fields that are marked as stored belong to version 1 of the key format, so their names and values cannot change.
import { z } from 'zod';

/** How often an instance reports when nothing is urgent. */
export const TICK_MS = 1000;
/** An instance that has not reached Redis for this long loses its vote and its leases. */
export const HEARTBEAT_TIMEOUT_MS = 4000;
/** An instance is a caller of a circuit for this long after a call was offered to that circuit. */
export const CALLER_TIMEOUT_MS = 60_000;
/** An open verdict expires this long after its deadline, and any other record this long after its last report. */
export const RECORD_TTL_MS = 120_000;
/** How long Redis keeps a reset and the list of changes. */
export const HISTORY_TTL_MS = 7 * 24 * 3600 * 1000;
/** One exchange carries at most this many each of reports on breakers, reports on keys, overrides and changes. */
export const BATCH_SIZE = 200;

/** How many callers must vote to open. With neither field, it is more than half. */
export interface Quorum {
  readonly instances?: number;
  readonly share?: number;
}

const amount = z.number().nonnegative();

/** What one instance's window holds. Stored. */
export const countsSchema = z.object({
  calls: amount,
  failures: amount,
  slowCalls: amount,
  latencySumMs: amount,
  perSecond: amount,
  /** The number of failures since the last success. */
  streak: amount,
  /** When the first failure of the streak came. */
  streakAt: amount,
  /** A success came at or after this time. */
  succeededAt: amount,
});
export type Counts = z.infer<typeof countsSchema>;

/** What a caller says of the dependency. The values are stored. */
export const Stance = {
  healthy: 'well',
  /** It sees failures or slow calls, but too few to decide. */
  suspecting: 'suffers',
  /** It sees them, and the pooled counts breach a trip rule. This is a vote to open. */
  confirming: 'agrees',
  /** Its own circuit is open or half-open. This is a vote to open. */
  tripped: 'open',
} as const;

/** One instance's part in a circuit that it has been calling. Stored. */
export interface Caller {
  stance: (typeof Stance)[keyof typeof Stance];
  /** An instance that has tripped leaves these out, so that a fault of its own cannot tip the others' sums. */
  counts?: Counts;
  /** The time between its calls. It is present while another call is expected, which could use the lease. */
  gapMs?: number;
  /** When it tripped, or else when it cast its vote. An instance may leave it out, which dates the vote before any reset. */
  votedAt?: number;
  /** It has a probe in flight. */
  isProbing?: true;
  /** It tripped on errors that nobody recognised, so its vote counts only while no caller is healthy. */
  isUnsure?: true;
  /** It has tripped, but on what may be a burst or one kind of call, so it casts no vote yet. */
  abstains?: true;
  observeOnly?: true;
}

/** What an instance says of one circuit. */
export interface Report {
  id: string;
  /** The last `Verdict.cleared` that the instance read. The script drops a report from before a later clearing. */
  cleared: number;
  /** Absent if the instance has not been calling. */
  caller?: Caller;
  /** How long the fleet should stay open, if this report opens it. */
  openForMs?: number;
  probe?: { round: number; passed: boolean };
}

export const overrideEntrySchema = z.object({
  id: z.string(),
  action: z.enum(['forced-open', 'forced-closed', 'reset']),
  at: z.int().positive(),
});
/** An operator's override or reset of one circuit. Of two entries, the later one wins. */
export type OverrideEntry = z.infer<typeof overrideEntrySchema>;

const positionSchema = z.object({
  /** Identifies the contents of Redis. It changes when they are lost. */
  epoch: z.string(),
  /** Changes are numbered, and this is the last one that was read. */
  cursor: amount,
  /** The number of the change that brought the last override or reset. */
  logVersion: amount,
  /** How many overrides and resets Redis held. An eviction changes this, and leaves the version as it was. */
  logSize: amount,
});
/** How far an instance has read. */
export type Position = z.infer<typeof positionSchema>;

export interface Request extends Position {
  instance: string;
  quorum: Quorum;
  /** The instance has answered every poll up to this change. */
  answered: number;
  entries: OverrideEntry[];
  reports: Report[];
  isLeaving: boolean;
}

/** What the fleet has decided about one circuit. */
export const verdictSchema = z.object({
  id: z.string(),
  /** The number of the change that last closed or reset the circuit. */
  cleared: amount,
  /** That change did not mean recovery: the open verdict expired without the result of a probe. */
  hasExpired: z.boolean().optional(),
  callers: amount,
  /** The number of callers whose own circuit has opened. */
  tripped: amount,
  /** Some caller is not healthy. */
  isTroubled: z.boolean(),
  /** While every instance is being asked to report on the circuit, the number of the change that began the poll. */
  poll: amount.optional(),
  /** Every caller's counts, sent to an instance that reports trouble. Each is validated separately. */
  pooledCounts: z.array(z.unknown()).optional(),
  /** Present while the fleet is open or half-open. Stored. */
  open: z
    .object({
      /** The number of the change that began this wait. Each failed probe begins a new round. */
      round: amount,
      /** When probing may begin. */
      deadline: amount,
      failedProbes: amount,
      votes: amount,
      quorum: amount,
      /** The earliest `Caller.votedAt` of those that opened it. A reset from before then does not end the verdict. */
      votedAt: amount.optional(),
      /** Only instances with `observeOnly` voted, so only such instances follow. */
      observeOnly: z.literal(true).optional(),
      /** The instance whose turn it is to probe. */
      lease: z.string().optional(),
      /** Other instances wait for the lease, so a holder without traffic should give it up. */
      isWanted: z.boolean().optional(),
      /** The holder of the lease has a probe in flight. */
      isProbing: z.boolean().optional(),
    })
    .optional(),
});
export type Verdict = z.infer<typeof verdictSchema>;

export const headerSchema = z.object({
  now: amount,
  position: positionSchema,
  /** The number of the newest change. */
  latest: amount,
  instances: amount,
  /** False if the instance had overrides or resets to read first. Its reports were then dropped. */
  isUpToDate: z.boolean(),
  /** The number of values that the script could not read, and removed. */
  malformed: amount,
});
export type Header = z.infer<typeof headerSchema>;

/** The header and verdicts are JSON. Overrides and resets are flat pairs, and empty if the instance is up to date. */
export type RawReply = [header: string, verdicts: string[], overrides: string[], resets: string[]];
