import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { App, Setup } from './app.js';

type Methods = Omit<App, 'registry'> & { boot(setup: Setup): void };

/** An app in a Node process of its own. */
export class Pod {
  private readonly waiting = new Map<number, (result: never) => void>();
  private sent = 0;

  private constructor(readonly process: ChildProcess) {
    process.on('message', ({ id, result }: { id: number; result: never }) => {
      this.waiting.get(id)!(result);
      this.waiting.delete(id);
    });
  }

  /** `skewMs` is how far off the process's wall clock is. */
  static async start(skewMs = 0): Promise<Pod> {
    const child = fork(fileURLToPath(new URL('child.ts', import.meta.url)), [String(skewMs)], {
      execArgv: ['--import', 'tsx'],
      serialization: 'advanced',
    });
    await Promise.race([once(child, 'message'), once(child, 'exit')]);
    if (child.exitCode !== null) throw new Error('An instance did not start.');
    return new Pod(child);
  }

  ask<Method extends keyof Methods>(
    method: Method,
    ...args: Parameters<Methods[Method]>
  ): Promise<Awaited<ReturnType<Methods[Method]>>> {
    const id = this.sent++;
    this.process.send({ id, method, args });
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }

  async kill(): Promise<void> {
    if (this.process.kill('SIGKILL')) await once(this.process, 'exit');
  }
}

export function askAll<Method extends keyof Methods>(
  pods: readonly Pod[],
  method: Method,
  ...args: Parameters<Methods[Method]>
): Promise<Awaited<ReturnType<Methods[Method]>>[]> {
  return Promise.all(pods.map((pod) => pod.ask(method, ...args)));
}
