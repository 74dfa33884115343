/** How the dependency behaves at one moment. What is left out is healthy. */
export interface Conditions {
  /** Share of calls that fail, whatever the load. */
  errorRate?: number;
  /** No call is answered. */
  hangs?: boolean;
  /** Calls served each second. The others wait their turn, even after their caller has given up. */
  capacity?: number;
  /** With this many calls waiting, the next one gets an error. */
  queueLimit?: number;
  /** Calls allowed each second. The others get an error, as with HTTP 429. */
  quota?: { perSecond: number; refill: 'steadily' | 'each second' };
  /** Multiplies the time that an answer takes. */
  slowdown?: number;
  /** The dependency has stopped, and goes on after this long with the calls that came meanwhile. */
  pausedForMs?: number;
}

/** One method or endpoint of the dependency. All kinds share its queue and its quota. */
export interface Kind {
  name: string;
  /** Its share of the calls. The shares of a scenario add up to 1. */
  share: number;
  latencyMs: number;
  /** What holds for this kind alone, in place of the scenario's conditions of the same name. */
  at?(second: number): Conditions;
}

export interface Scenario {
  name: string;
  seconds: number;
  /** Calls offered each second, by all instances together. */
  rate: number;
  /** Calls that arrive together, at one instance. */
  burst: number;
  /** Client instances, each with its own breaker. */
  instances: number;
  /** Mean time of an answer, which varies by half of that either way. */
  latencyMs: number;
  /** Draws the factor by which an answer's time varies, in place of half either way. */
  spread?: () => number;
  /** A second, slower method behind the same breaker. */
  slowMethod?: { share: number; latencyMs: number };
  /** Kinds of call that the client makes through separate functions, in place of `latencyMs`. */
  kinds?: readonly Kind[];
  /** Closed-loop callers, in place of `rate`. */
  callers?: number;
  /** Calls that are made together at a set time, as by `Promise.all`, besides the others. */
  batches?: readonly { atSecond: number; calls: number }[];
  /** When a blip is over, if the way back is to be measured. */
  healedAtSecond?: number;
  timeoutMs: number;
  at(second: number): Conditions;
}

export function conditionsAt(scenario: Scenario, second: number, kind?: Kind): Conditions {
  return kind?.at ? { ...scenario.at(second), ...kind.at(second) } : scenario.at(second);
}

export const errorRateOf = ({ hangs, errorRate = 0 }: Conditions): number => (hangs ? 1 : errorRate);

/** The most answers that a second can have. */
export const capacityOf = ({ capacity = Infinity, quota }: Conditions): number =>
  Math.min(capacity, quota?.perSecond ?? Infinity);

/** The share of calls that could be answered, and the share that even a gate that knew the error rate gets wrong. */
export function ideal({ rate }: Scenario, conditions: Conditions): { possible: number; unavoidable: number } {
  const errorRate = errorRateOf(conditions);
  return {
    possible: (1 - errorRate) * Math.min(1, capacityOf(conditions) / rate),
    unavoidable: Math.min(errorRate, 1 - errorRate),
  };
}
