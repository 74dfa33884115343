// `npm run bench` runs every part. `npm run bench -- targets 'open'` runs one part, and only the rows that match.
import { cpus } from 'node:os';
import { reportInterfaces, reportTargets } from './overhead.js';
import { measureIn, median, printTable, whole } from './report.js';
import { reportRoute } from './route.js';

function reportStart(): void {
  const steps = {
    import: 'importing the library',
    plain: 'booting 1,000 plain providers',
    decorated: 'booting 1,000 providers, each with a decorated method and its own breaker',
  };
  const rows = Object.entries(steps).map(([step, title]) => [
    title,
    whole(median(Array.from({ length: 5 }, () => measureIn('time-start.js', step)))),
  ]);
  printTable('Start-up', ['Step', 'ms'], rows);
}

const parts: Record<string, (filter?: string) => unknown> = {
  targets: reportTargets,
  interfaces: reportInterfaces,
  route: reportRoute,
  start: reportStart,
};

const [wanted, filter] = process.argv.slice(2);
if (wanted !== undefined && !(wanted in parts)) throw new Error(`Name one of: ${Object.keys(parts).join(', ')}.`);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
for (const [name, run] of Object.entries(parts)) if (wanted === undefined || wanted === name) await run(filter);
