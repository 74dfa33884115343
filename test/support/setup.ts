// Spec files share a process, so that Nest and the clients are loaded once. Each still gets a fresh copy of the library.
import { afterAll, vi } from 'vitest';

const PROCESS_WIDE = Symbol.for('nestjs-firebreak.process');

afterAll(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
  vi.resetModules();
  // A call that never ends keeps the async context on, which would slow every later spec.
  globalThis[PROCESS_WIDE]?.get('nesting')?.storage.disable();
  delete globalThis[PROCESS_WIDE];
});
