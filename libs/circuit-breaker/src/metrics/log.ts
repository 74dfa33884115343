import { Logger, type LoggerService } from '@nestjs/common';
import { inspect } from 'node:util';
import { describeFailure, type FailureDescription } from '../classify/describe-failure.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { show } from '../errors/wording.js';
import { describeTrip } from './describe-trip.js';
import type { EventOrigin } from './events.js';
import { sourceOf } from './failure-source.js';
import type { BreakerSnapshot, HeldBack } from './snapshot.js';

/** What happens on every call, or to thousands of keys, would flood the log. So lines are counted in such periods. */
const PERIOD_MS = 10_000;
/** Lines of one level about one breaker's keys in a period. */
const KEY_LINES = 10;
/** A failure that is older than this did not cause the trip, as when calls have hung since. */
const CAUSE_MS = 1000;

const REFUSAL_CODES = new Set<unknown>(['CIRCUIT_OPEN', 'BULKHEAD_FULL', 'RATE_LIMITED', 'OVERLOADED']);

type Level = 'debug' | 'log' | 'warn' | 'error';

/** The lines about one topic. */
interface Period {
  startedAt: number;
  written: number;
  skipped: number;
}

/** The library's log lines. Writing one never throws. */
export class Log {
  logger: LoggerService | false = new Logger('CircuitBreaker');
  private readonly periods = new Map<string, Period>();
  private readonly toldOnce = new Set<string>();

  constructor(private readonly loggerFailed: (error: unknown) => void) {}

  write(level: Level, message: string, stack?: string): void {
    try {
      const written: unknown = this.logger && this.logger[level]?.(message, ...(stack === undefined ? [] : [stack]));
      (written as Promise<unknown> | undefined)?.catch?.(this.loggerFailed);
    } catch (error) {
      this.loggerFailed(error);
    }
  }

  /** Logs at most once in 10 s for each `what`. */
  failure(what: string, error: unknown): void {
    const note = this.admit(what);
    if (note === undefined) return;
    const { message = 'its error has no readable message', stack } = textOf(error);
    this.write('error', `${what} failed: ${message}${note}`, stack);
  }

  /** The method threw an error that shows a fault in it or in its input. */
  bug(origin: EventOrigin, method: string, error: unknown): void {
    const note = this.admit(`bug ${origin.breaker} ${method}`);
    if (note === undefined) return;
    const line = `${subject(origin, method)} failed with ${traced(error, origin)}. That points to a bug or bad input.`;
    this.write('error', line + note, textOf(error).stack);
  }

  /** A fallback answered, so nobody else will see this failure. */
  hiddenFailure(origin: EventOrigin, method: string, failure: unknown): void {
    const note = this.admit(`fallback ${origin.breaker} ${method}`);
    if (note === undefined) return;
    this.write(
      'warn',
      `${subject(origin, method)} failed with ${traced(failure, origin)}, so its fallback ran.${note}`,
    );
  }

  /** An Observable was refused or failed while it had no subscriber, as an event's seldom has. */
  unheard(origin: EventOrigin, method: string, error: unknown): void {
    const note = this.admit(`unheard ${origin.breaker} ${method}`);
    if (note === undefined) return;
    this.write(
      'warn',
      `${subject(origin, method)} failed with ${traced(error, origin)}, and nobody had subscribed.${note}`,
    );
  }

  /** A call with `waitWhileOpen` keeps failing, and its circuit has not opened, so no other line tells of it. */
  stillTrying(origin: EventOrigin, method: string, attempts: number, failure: unknown): void {
    const note = this.admit(`waiting ${origin.breaker} ${method}`);
    if (note === undefined) return;
    const line = `${subject(origin, method)} has failed ${attempts} times, the last with ${traced(failure, origin)}.`;
    this.write('warn', `${line} It keeps trying until waitWhileOpen ends.${note}`);
  }

  /** Calls with no time limit are never refused for being slow, so nothing else tells of their queue. */
  growingQueue(origin: EventOrigin, kind: string, latencyMs: number, inFlight: number): void {
    const note = this.admit(`queue ${origin.breaker}`);
    if (note === undefined) return;
    const line = `${circuitName({ ...origin, kind })}: answers now take ${Math.round(latencyMs)} ms, and ${inFlight} calls are piling up.`;
    this.write('warn', `${line} To have the breaker limit them, pass the signal or state timeout.${note}`);
  }

  /** A pool has begun to hold a target back, or with no `why` has ceased to. */
  heldBack(origin: EventOrigin, why: HeldBack | undefined): void {
    const level = why === undefined ? 'log' : 'warn';
    const note = this.admit(`held back ${level} ${origin.breaker}`, KEY_LINES);
    if (note === undefined) return;
    this.write(level, `${circuitName(origin)} ${why ? `is held back: ${compared(why)}` : 'regains its share'}.${note}`);
  }

  /** Once for each method. */
  noTimeout(breaker: string, method: string, waitedMs: number): void {
    const line =
      `${subject({ breaker }, method)} ran for more than ${waitedMs} ms. It has no timeout, ` +
      'because it takes no signal and so cannot be stopped. Pass the signal to its client, or state timeout.';
    if (!this.toldOnce.has(line)) this.write('warn', line);
    this.toldOnce.add(line);
  }

  /** The last resort, for when the logger itself throws. */
  warnProcess(error: unknown): void {
    if (this.admit('logger') !== undefined) process.emitWarning(`The circuit breaker logger threw: ${inspect(error)}`);
  }

  transition(from: CircuitState, snapshot: BreakerSnapshot): void {
    const { name, key, target, kind, state } = snapshot;
    const [level, details] = explain(from, snapshot);
    const isOverride = from.startsWith('forced') || state.startsWith('forced');
    const note = (key ?? kind) === undefined || isOverride ? '' : this.admit(`keys ${level} ${name}`, KEY_LINES);
    if (note === undefined) return;
    const line = `${circuitName({ breaker: name, key, target, kind })}: ${from} -> ${state}${details}`;
    const isTrial = level === 'warn' && snapshot.trial !== undefined;
    this.write(level, `${line}${isTrial ? ' (observeOnly, so no call is refused)' : ''}${note}`);
  }

  /** `undefined` if the topic has had its lines for now. Otherwise what to add to the line about those left out. */
  private admit(topic: string, mostLines = 1): string | undefined {
    const now = performance.now();
    let period = this.periods.get(topic);
    if (period === undefined) this.periods.set(topic, (period = { startedAt: now, written: 0, skipped: 0 }));
    if (Math.abs(now - period.startedAt) >= PERIOD_MS) Object.assign(period, { startedAt: now, written: 0 });
    if (period.written === mostLines) return void period.skipped++;
    const { skipped } = period;
    period.skipped = 0;
    if (++period.written === mostLines && mostLines > 1) return ' (more like this are left out for up to 10 s)';
    return skipped === 0 ? '' : ` (${skipped} more like this since the last such line)`;
  }
}

/** How important a change of state is, and the words that follow the two states. */
function explain(from: CircuitState, snapshot: BreakerSnapshot): [Level, string] {
  const { state, lastTrip, lastFailure, retryAfterMs, window, outageSince, since } = snapshot;
  // An outage is probed about once a second, which is no news.
  if (state === 'half-open') return ['debug', ''];
  if (state === 'open' && from === 'half-open' && lastTrip?.rule !== 'gauge')
    return ['debug', `, next probe in ${retryAfterMs} ms`];
  if ((state === 'open' || (state === 'recovering' && from === 'closed')) && lastTrip !== null) {
    const isCause =
      /failure/i.test(lastTrip.rule) && lastFailure && Date.parse(since) - Date.parse(lastFailure.at) < CAUSE_MS;
    const last = isCause ? inWords(lastFailure) : undefined;
    return ['warn', `: ${describeTrip(lastTrip, window)}${last ? `; the last with ${last}` : ''}.`];
  }
  if (state === 'recovering' && outageSince !== undefined) {
    const seconds = Math.round((Date.parse(since) - Date.parse(outageSince)) / 1000);
    return ['log', `: traffic is returning, ${seconds} s after the outage began.`];
  }
  return [state === 'closed' || state === 'recovering' ? 'log' : 'warn', ''];
}

function compared({ reason, kind, value, peers }: HeldBack): string {
  return reason === 'slow'
    ? `its calls ${show(kind)} take ${Math.round(value)} ms, against ${Math.round(peers)} ms on its peers`
    : `${Math.round(100 * value)}% of its calls ${show(kind)} fail, against ${Math.round(100 * peers)}% on its peers`;
}

function circuitName({ breaker, key, target, kind }: EventOrigin): string {
  const part =
    key !== undefined ? ` key ${show(key)}` : target !== undefined ? ` target ${show(hideLogin(target))}` : '';
  return `Breaker ${show(breaker)}${part}${kind === undefined ? '' : ` calls ${show(kind)}`}`;
}

function subject({ breaker, key, target }: EventOrigin, method: string): string {
  return `${circuitName({ breaker, key, target })}: ${escaped(method) || 'a call'}`;
}

/** The failure in full, and the circuit that it came from if that belongs to another breaker. */
function traced(failure: unknown, { breaker }: EventOrigin): string {
  const source = sourceOf(failure);
  return inFull(failure) + (source === undefined || source.breaker === breaker ? '' : ` (${circuitName(source)})`);
}

function escaped(text: string): string {
  return show(text).slice(1, -1);
}

/** The kind of failure, such as `ECONNREFUSED` or `status 503`. */
function inWords({ name, code, status }: FailureDescription): string | undefined {
  // The status of one of our own errors is what we would answer, and not what the dependency did.
  if (code === 'CALL_TIMEOUT' || name === 'TimeoutError') return 'a timeout';
  if (REFUSAL_CODES.has(code)) return code;
  if (status !== undefined) return `status ${status}${code === undefined ? '' : ` (${escaped(code)})`}`;
  const word = code ?? name;
  return word === undefined ? undefined : escaped(word);
}

/** The kind of failure and its message. */
function inFull(failure: unknown): string {
  const description = describeFailure(failure);
  // The message of a refusal would only repeat its code.
  const { message } = REFUSAL_CODES.has(description.code) ? {} : textOf(failure);
  return (inWords(description) ?? 'an error') + (message === undefined ? '' : `: ${message}`);
}

/** An error's message, escaped, and its stack. The stack repeats the message, so only its frames are kept as they are. */
function textOf(error: unknown): { message?: string; stack?: string } {
  try {
    if (typeof error !== 'object' || error === null) return { message: show(error) };
    const { name, message, stack } = error as Partial<Record<keyof Error, unknown>>;
    if (typeof message !== 'string' || message === '') return {};
    const frames = typeof stack === 'string' ? stack.replace(message, '').match(/^ +at .*$/gm) : null;
    const header = `${escaped(String(name))}: ${escaped(message)}`;
    return { message: show(message), stack: frames ? [header, ...frames].join('\n') : undefined };
  } catch {
    return {};
  }
}

/** A target as people may see it: a URL loses its user and password. */
export function hideLogin(target: string): string {
  // Up to the last `@`, since people leave a `/` or an `@` in a password unescaped.
  return target.replace(/^([a-z][\w+.:-]*:\/\/)?.*@/is, '$1');
}
