// Connects to Redis with the `Setup` in its argument, and never closes anything. It should end by itself.
import { App } from './app.js';
import { eventually } from './eventually.js';

const app = new App(JSON.parse(process.argv[2]!));
await eventually(() => {
  if (!app.snapshot().fleet?.connected) throw new Error('not connected');
});
