export function refused(): Error {
  return Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED', syscall: 'connect' });
}

/** A dependency that answers a row with the row itself after 10 ms, unless it has a fault. */
export class Dependency {
  fault: 'refused' | 'plain' | 'hang' | undefined = undefined;
  /** Rows that always fail, each with its error. */
  readonly poison = new Map<unknown, Error>();
  readonly started: unknown[] = [];
  readonly done: unknown[] = [];
  inFlight = 0;
  private readonly errors = { refused: refused(), plain: new Error('down') };

  call(row: unknown, signal: AbortSignal): Promise<unknown> {
    const { fault } = this;
    const error = fault === undefined || fault === 'hang' ? this.poison.get(row) : this.errors[fault];
    this.started.push(row);
    this.inFlight++;
    return new Promise((resolve, reject) => {
      if (fault === 'hang') return signal.addEventListener('abort', () => reject(signal.reason));
      setTimeout(() => (error ? reject(error) : (this.done.push(row), resolve(row))), 10);
    }).finally(() => this.inFlight--);
  }
}
