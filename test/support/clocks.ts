const CLOCKS = [
  'setTimeout',
  'clearTimeout',
  'setInterval',
  'clearInterval',
  'setImmediate',
  'clearImmediate',
  'Date',
  'performance',
  'hrtime',
] as const;

/** For the `toFake` option of fake timers. */
export function allClocksBut(...real: string[]) {
  return CLOCKS.filter((clock) => !real.includes(clock));
}
