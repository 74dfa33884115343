import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { measureIn, printTable, whole } from './report.js';
import { interfaces, targets, type CaseId, type Row } from './rows.js';

const CROWD = 10_000;

/** The least time seen for each case. Passes take turns over all cases, so that a busy moment cannot favour one. */
class Timings {
  private readonly best = new Map<string, number>();
  private readonly timedInPass = new Set<string>();

  inPasses<T>(passes: number, read: () => T): T {
    for (let left = passes; ; left--) {
      this.timedInPass.clear();
      const result = read();
      if (left === 1) return result;
    }
  }

  of([group, name]: CaseId, inFlight: number): number {
    const key = `${group} ${name} ${inFlight}`;
    if (!this.timedInPass.has(key)) {
      this.timedInPass.add(key);
      this.best.set(key, Math.min(this.best.get(key) ?? Infinity, measureIn('time-case.js', group, name, inFlight)));
    }
    return this.best.get(key)!;
  }

  compare(
    { ours, bare = 'promise', peers = [] }: Row,
    inFlight: number,
  ): { ns: number; peer?: { name: string; ns: number } } {
    const bareNs = bare === false ? 0 : this.of(['bare', bare], inFlight);
    const timed = peers.map((name) => ({ name, ns: this.of(['peer', name], inFlight) - bareNs }));
    return { ns: this.of(ours, inFlight) - bareNs, peer: timed.toSorted((a, b) => a.ns - b.ns)[0] };
  }
}

function matching(rows: readonly Row[], filter: string | undefined): Row[] {
  return rows.filter(({ title }) => new RegExp(filter ?? '').test(title));
}

export function reportTargets(filter?: string): void {
  const folder = 'bench/calls/resilience';
  if (!existsSync(`${folder}/node_modules`)) execSync('npm ci --ignore-scripts', { cwd: folder, stdio: 'inherit' });
  const timings = new Timings();
  const rows = timings.inPasses(5, () =>
    matching(targets, filter).map((row) => {
      const { ns, peer } = timings.compare(row, row.inFlight ?? 1);
      const ratio = ns / peer!.ns;
      const verdict = row.atMost === undefined ? '' : `${row.atMost}×, ${ratio <= row.atMost ? 'met' : 'missed'}`;
      return [row.title, whole(ns), peer!.name, whole(peer!.ns), `${ratio.toFixed(2)}×`, verdict];
    }),
  );
  printTable(
    'Overhead through the decorator, ns a call',
    ['Case', 'Ours', 'Against', 'Theirs', 'Ratio', 'Target'],
    rows,
  );
}

export function reportInterfaces(filter?: string): void {
  const timings = new Timings();
  const cells = (row: Row, inFlight: number): string[] => {
    const { ns, peer } = timings.compare(row, inFlight);
    return [whole(ns), peer === undefined ? '' : `${(ns / peer.ns).toFixed(2)}×`];
  };
  const rows = timings.inPasses(2, () =>
    matching(interfaces, filter).map((row) => [
      row.title,
      ...cells(row, 1),
      ...(row.crowded ? cells(row, CROWD) : ['', '']),
    ]),
  );
  printTable(
    'Overhead by interface, ns a call',
    ['Case', '1 in flight', 'Against opossum', '10,000 in flight', 'Against opossum'],
    rows,
  );
}
