import { z } from 'zod';
import { CircuitBreakerSetupError } from '../errors/errors.js';
import { show } from '../errors/wording.js';
import type { Duration, Numeric } from '../config/options.js';
import { parseOrThrow } from '../config/problems.js';
import { group } from '../config/schema.js';
import { atLeast, duration } from '../config/values.js';
import type { BreakerCore } from '../breaker/breaker-core.js';
import type { Runtime } from '../breaker/runtime.js';
import type { CircuitEntry } from '../breaker/circuit-entry.js';
import { requireFunction } from '../config/require-function.js';

/** Reads a level of pressure, such as a queue's depth. */
export type Gauge = () => number | PromiseLike<number>;

/** When a gauge holds a circuit open. */
export interface WatchOptions {
  /** The circuit opens when the gauge reaches this. */
  openAt: Numeric;
  /** It closes when the gauge has fallen to this. Default: half of `openAt`. */
  closeAt?: Numeric;
  /** How often the gauge is read. Default: `'1s'`. */
  every?: Duration;
}

/** A reading is given up after this long, or after `every` if that is longer. */
const PATIENCE_MS = 5000;

const required = { openAt: atLeast(0) };
const schema = group({ ...required, closeAt: atLeast(0), every: duration() }).extend(required);
const reading = z
  .union([z.number(), z.bigint(), z.string().trim().min(1)])
  .transform(Number)
  .pipe(z.number());

/** Starts reading the gauge, and returns the function that stops it. */
export function watchGauge(
  runtime: Runtime,
  { controls, label }: BreakerCore,
  circuit: CircuitEntry,
  gauge: Gauge,
  options: WatchOptions,
): () => void {
  const owner = `${label}, watch()`;
  const { openAt, closeAt = openAt / 2, every: everyMs = 1000 } = parseOrThrow(schema, options, owner);
  requireFunction(gauge, 'the gauge', owner);
  if (closeAt >= openAt) {
    throw new CircuitBreakerSetupError(`${owner}: closeAt is ${closeAt}, which is not below openAt (${openAt}).`);
  }

  // Nothing would ever stop it.
  if (runtime.isClosing) return () => {};

  let isHolding = false;
  let pending: { since: number } | undefined;

  function accept(value: unknown): void {
    const level = reading.safeParse(value).data;
    if (level === undefined) throw new TypeError(`It returned ${show(value)}, which is not a number.`);
    if (isHolding ? level > closeAt : level < openAt) return;
    isHolding = !isHolding;
    const hold = { trip: { rule: 'gauge', value: level, threshold: openAt }, everyMs };
    controls.setGauge(circuit, stop, isHolding ? hold : undefined, performance.now());
  }

  async function read(): Promise<void> {
    const now = performance.now();
    if (pending !== undefined) {
      if (now - pending.since < PATIENCE_MS) return;
      runtime.report(
        circuit.origin,
        'gauge',
        new Error(`It gave no reading in ${Math.round(now - pending.since)} ms.`),
      );
    }
    const mine = (pending = { since: now });
    try {
      const value = await gauge();
      if (pending === mine) accept(value);
    } catch (error) {
      if (pending === mine) runtime.report(circuit.origin, 'gauge', error);
    }
    if (pending === mine) pending = undefined;
  }

  /** A closing app keeps its holds: the backlog is no shorter for it. */
  function stopReading(): void {
    clearInterval(timer);
    pending = undefined;
    runtime.cleanups.delete(stopReading);
  }

  function stop(): void {
    stopReading();
    controls.removeGauge(circuit, stop, performance.now());
  }

  const timer = setInterval(read, everyMs).unref();
  runtime.cleanups.add(stopReading);
  controls.setGauge(circuit, stop, undefined, performance.now());
  void read();
  return stop;
}
