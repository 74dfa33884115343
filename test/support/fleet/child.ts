// A process that hosts one `App` at a time, and runs the methods that its parent names.
import { App, type Setup } from './app.js';

const skewMs = Number(process.argv[2]);
const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;

let app: App | undefined;

async function run(method: string, args: unknown[]): Promise<unknown> {
  if (method !== 'boot') return Reflect.apply(app![method as 'play'], app, args);
  await app?.close();
  app = new App(args[0] as Setup);
  return undefined;
}

process.on('message', async ({ id, method, args }: { id: number; method: string; args: unknown[] }) => {
  process.send!({ id, result: await run(method, args) });
});
process.on('disconnect', () => process.exit());
process.send!('ready');
