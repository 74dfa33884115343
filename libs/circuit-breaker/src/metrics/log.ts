import { Logger, type LoggerService } from '@nestjs/common';
import { inspect } from 'node:util';
import { describeFailure, type FailureDescription } from '../classify/describe-failure.js';
import type { CircuitState } from '../errors/circuit-state.js';
import { show } from '../errors/wording.js';
import { describeTrip } from './describe-trip.js';
import type { BreakerSnapshot } from './snapshot.js';

/** A callback that throws on every call would otherwise flood the log. */
const REPEAT_AFTER_MS = 10_000;

type Level = 'debug' | 'log' | 'warn' | 'error';

/** The library's log lines. Writing one never throws. */
export class Log {
  logger: LoggerService | false = new Logger('CircuitBreaker');
  private readonly reportedAt = new Map<string, number>();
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
    if (!this.isNews(what)) return;
    try {
      const { message, stack } = Object(error) as { message?: unknown; stack?: unknown };
      this.write('error', `${what} failed: ${show(message ?? error)}`, typeof stack === 'string' ? stack : undefined);
    } catch {
      this.write('error', `${what} failed: its error cannot be read`);
    }
  }

  /** The method threw an error that shows a fault in it or in its input. */
  bug(breaker: string, method: string, error: unknown): void {
    this.failure(`Breaker ${show(breaker)}: ${method || 'a call'} has a bug or got bad input, and`, error);
  }

  /** A fallback answered, so nobody else will see this failure. */
  hiddenFailure(breaker: string, method: string, failure: unknown): void {
    const what = `Breaker ${show(breaker)}: the fallback of ${method || 'a call'} is answering`;
    if (this.isNews(what)) this.write('warn', `${what} after ${inWords(describeFailure(failure)) ?? 'a failure'}.`);
  }

  /** Once for each method. */
  noTimeout(breaker: string, method: string, waitedMs: number): void {
    const line =
      `Breaker ${show(breaker)}: ${method || 'a call'} has been running for ${waitedMs} ms. It has no timeout, ` +
      'because it takes no signal and so cannot be stopped. Pass the signal to its client, or state timeout.';
    if (!this.toldOnce.has(line)) this.write('warn', line);
    this.toldOnce.add(line);
  }

  /** The last resort, for when the logger itself throws. */
  warnProcess(error: unknown): void {
    if (this.isNews('logger')) process.emitWarning(`The circuit breaker logger threw: ${inspect(error)}`);
  }

  transition(from: CircuitState, snapshot: BreakerSnapshot): void {
    const { name, key, target, state, lastTrip, lastFailure, retryAfterMs } = snapshot;
    const part =
      key !== undefined ? ` key ${show(key)}` : target !== undefined ? ` target ${show(hideLogin(target))}` : '';
    const line = `Breaker ${show(name)}${part}: ${from} -> ${state}`;
    // An outage is probed about once a second, which is no news.
    if (state === 'half-open') return this.write('debug', line);
    if (state === 'open' && from === 'half-open')
      return this.write('debug', `${line}, next probe in ${retryAfterMs} ms`);
    if ((state === 'open' || (state === 'recovering' && from === 'closed')) && lastTrip !== null) {
      const last = /failure/i.test(lastTrip.rule) && lastFailure !== null ? inWords(lastFailure) : undefined;
      return this.write('warn', `${line}: ${describeTrip(lastTrip)}${last ? `; the last with ${last}` : ''}.`);
    }
    this.write(state === 'closed' || state === 'recovering' ? 'log' : 'warn', line);
  }

  private isNews(what: string): boolean {
    const now = performance.now();
    if (Math.abs(now - (this.reportedAt.get(what) ?? Infinity)) < REPEAT_AFTER_MS) return false;
    this.reportedAt.set(what, now);
    return true;
  }
}

function inWords({ name, code, status }: FailureDescription): string | undefined {
  const word = code ?? name;
  const escaped = word === undefined ? undefined : show(word).slice(1, -1);
  return status === undefined ? escaped : `status ${status}${code === undefined ? '' : ` (${escaped})`}`;
}

/** A target as people may see it: a URL loses its user and password. */
export function hideLogin(target: string): string {
  // Up to the last `@`, since people leave a `/` or an `@` in a password unescaped.
  return target.replace(/^([a-z][\w+.:-]*:\/\/)?.*@/is, '$1');
}
