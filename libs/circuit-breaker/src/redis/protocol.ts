// What an instance and the script say to each other. Every time is in milliseconds on Redis's clock.
import { z } from 'zod';

/** How often an instance reports when nothing is urgent. */
export const TICK_MS = 1000;
/** An instance that is silent for this long has no vote and no lease. */
export const ALIVE_MS = 4000;
/** An instance has been calling a dependency if a call was offered to its circuit within this time. */
export const CALLING_MS = 60_000;
/** A verdict lapses this long after its deadline, and any other record this long after its last report. */
export const LAPSE_MS = 120_000;
/** How long a reset and the list of changes are kept. */
export const KEEP_MS = 7 * 24 * 3600 * 1000;
/** The most that one exchange carries of each: reports on breakers, reports on keys, orders and changes. */
export const BATCH = 200;

/** With neither, more than half. */
export interface Quorum {
  readonly instances?: number;
  readonly share?: number;
}

const amount = z.number().nonnegative();

/** What one instance's window holds, for pooling. */
export const countsSchema = z.object({
  calls: amount,
  failures: amount,
  slowCalls: amount,
  latencySumMs: amount,
  perSecond: amount,
  /** Failures since the last success, and when the first of them came. */
  streak: amount,
  streakAt: amount,
  /** A success came at or after this time. */
  succeededAt: amount,
});
export type Counts = z.infer<typeof countsSchema>;

/** One calling instance's part in a circuit. */
export interface Member {
  /** `suffers`: it sees trouble, but too little to judge. `agrees`: it does, and the pooled counts break a rule. */
  stance: 'well' | 'suffers' | 'agrees' | 'open';
  /** Left out by an instance that has opened, so that a sick one cannot tip the others' sums. */
  counts?: Counts;
  /** Time between its calls. Present while it expects another, and so could use the lease. */
  gapMs?: number;
  observeOnly?: true;
}

export interface Report {
  id: string;
  /** The last clearing of the circuit that the instance knows of. A report from before a later one is dropped. */
  cleared: number;
  /** Left out by an instance that has not been calling. */
  member?: Member;
  /** How long the fleet should stay open, if this report opens it. */
  waitMs?: number;
  probe?: { round: number; passed: boolean };
}

export const orderSchema = z.object({
  id: z.string(),
  action: z.enum(['forced-open', 'forced-closed', 'reset']),
  at: z.int().positive(),
});
/** An operator's command. Of two, the later one wins. */
export type Order = z.infer<typeof orderSchema>;

/** How far an instance has read. */
export interface Position {
  /** Names the contents of Redis. It changes when they are lost. */
  era: string;
  /** The last change read. Changes are numbered. */
  cursor: number;
  /** The change that brought the last order. */
  ordered: number;
}

export interface Request extends Position {
  instance: string;
  quorum: Quorum;
  /** The instance has answered every roll call up to this change. */
  answered: number;
  orders: Order[];
  reports: Report[];
  leaving: boolean;
}

/** The fleet's word on one circuit. */
export const verdictSchema = z.object({
  id: z.string(),
  /** The change that last closed or reset the circuit. */
  cleared: amount,
  /** That change was no good news: the verdict ran out unprobed. */
  hasLapsed: z.boolean().optional(),
  callers: amount,
  /** Callers whose own circuit has opened. */
  tripped: amount,
  troubled: z.boolean(),
  /** The change that began a roll call, while that lasts. */
  asking: amount.optional(),
  /** Every caller's counts. Sent to those who report trouble. Checked one by one. */
  pool: z.array(z.unknown()).optional(),
  open: z
    .object({
      /** The change that began this wait. */
      round: amount,
      deadline: amount,
      failedProbes: amount,
      votes: amount,
      quorum: amount,
      /** Only instances that observe agreed, so only such instances follow. */
      observeOnly: z.literal(true).optional(),
      /** The instance that may probe. */
      lease: z.string().optional(),
      /** Others wait for the lease, so a holder without traffic should give it up. */
      isWanted: z.boolean().optional(),
    })
    .optional(),
});
export type Verdict = z.infer<typeof verdictSchema>;

export const headSchema = z.object({
  now: amount,
  era: z.string(),
  cursor: amount,
  ordered: amount,
  /** The newest change. */
  latest: amount,
  instances: amount,
  /** False if the instance had orders to read first, so that its reports were dropped. */
  current: z.boolean(),
  /** Values that the script could not read, and removed. */
  malformed: amount,
});
export type Head = z.infer<typeof headSchema>;

/** The head and the verdicts as JSON; then, unless the instance is current, all overrides and resets as flat pairs. */
export type Reply = [head: string, verdicts: string[], overrides: string[], resets: string[]];
