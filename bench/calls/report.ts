import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

/** Runs a script of this folder in a process of its own, and returns the number that it prints. */
export function measureIn(script: string, ...args: (string | number)[]): number {
  const command = [join(import.meta.dirname, script), ...args.map(String)];
  return Number(execFileSync(process.execPath, command, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }));
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

export function whole(value: number): string {
  return Math.round(value).toLocaleString('en-US');
}

/** Prints Markdown, as the docs hold it. */
export function printTable(title: string, header: readonly string[], rows: readonly (readonly string[])[]): void {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n${title}\n\n${lines.join('\n')}`);
}
