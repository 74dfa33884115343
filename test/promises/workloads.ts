// Random programs whose dependency answers every call in time, and what a default breaker does to them.
import { randomExponential } from 'd3-random';
import { methodsWithSignal } from '../../bench/outages/methods.js';
import { seeded } from '../../bench/outages/random.js';
import { inVirtualTime, now, sleep } from './virtual-time.js';

const DEFAULT_TIMEOUT_MS = 10_000;
/** A kind's slowest call may take this much longer than without the breaker. */
const MOST_DELAY_MS = 10_000;
const MOST_CALLS_OF_A_PHASE = 400;

function dice(seed: number, stream: number) {
  const random = seeded(seed, stream);
  const between = (low, high) => low * (high / low) ** random();
  return {
    random,
    between,
    count: (low, high) => Math.floor(between(low, high + 1)),
    pick: (choices) => choices[Math.floor(random() * choices.length)],
  };
}

/** How far a kind is, from 0 to 1, on the way from its shortest latency to its longest. */
const SHAPES = {
  constant: () => 0,
  noisy: (_time, noise) => noise ** 4,
  'stepping up': (time) => (time < 1 ? 0 : 1),
  'stepping down': (time) => (time < 1 ? 1 : 0),
  ramping: (time) => Math.min(1, Math.max(0, time - 0.5)),
  periodic: (time) => (1 - Math.cos(8 * time)) / 2,
};

export function drawWorkload(seed: number) {
  const { random, between, count, pick } = dice(seed, 10);
  const kinds = Array.from({ length: count(1, 4) }, (_, index) => {
    const [shape, shortestMs] = [pick(Object.keys(SHAPES)), between(2, 2000)];
    return {
      name: `kind${index}`,
      shape,
      shortestMs,
      longestMs: shape === 'constant' ? shortestMs : Math.min(40_000, shortestMs * between(1.5, 100)),
      changeMs: between(2000, 60_000),
      isQueued: random() < 0.4,
      limit: pick(['none', 'default', 'stated']),
      headroom: between(1.1, 5),
    };
  });
  let atMs = 0;
  const phases = Array.from({ length: count(2, 6) }, () => {
    const type = pick(['stream', 'stream', 'burst', 'loop']);
    const phase = {
      type,
      atMs,
      kinds: random() < 0.5 ? kinds : [pick(kinds)],
      calls: count(20, MOST_CALLS_OF_A_PHASE),
      perSecond: between(1, 300),
      callers: count(1, 100),
    };
    const lengthMs = type === 'stream' ? (1000 * phase.calls) / phase.perSecond : 1000;
    // The next phase overlaps this one, follows it, or comes after an idle time.
    atMs += pick([lengthMs * random(), lengthMs, lengthMs + between(1000, 200_000)]);
    return phase;
  });
  return { seed, kinds, phases, workers: count(1, 64) };
}

/** `protect(kind, send)` makes one call. Returns the calls in the order in which they were made. */
async function play({ seed, phases, workers }, protect) {
  const calls = [];
  const freeAtMs = Array(workers).fill(0);
  let [sent, inFlight, mostInFlight] = [0, 0, 0];

  function latencyMs({ shape, shortestMs, longestMs, changeMs, isQueued }, noise) {
    const workMs = shortestMs + (longestMs - shortestMs) * SHAPES[shape](now() / changeMs, noise);
    if (!isQueued) return workMs;
    const worker = freeAtMs.indexOf(Math.min(...freeAtMs));
    freeAtMs[worker] = Math.max(now(), freeAtMs[worker]) + workMs;
    return freeAtMs[worker] - now();
  }

  async function call({ kind, noise }) {
    const made = { kind, madeAt: now(), turn: undefined, error: undefined, tookMs: 0 };
    calls.push(made);
    await protect(kind, async () => {
      made.turn = sent++;
      mostInFlight = Math.max(mostInFlight, ++inFlight);
      await sleep(latencyMs(kind, noise));
      inFlight--;
    }).catch((error) => (made.error = error));
    made.tookMs = now() - made.madeAt;
  }

  async function run({ type, atMs, kinds, calls, perSecond, callers }, index) {
    const { random, pick } = dice(seed, 20 + index);
    const jobs = Array.from({ length: calls }, () => ({ kind: pick(kinds), noise: random() }));
    const gapMs = randomExponential.source(random)(perSecond / 1000);
    const caller = async () => {
      while (jobs.length > 0) await call(jobs.shift());
    };
    await sleep(atMs);
    if (type === 'loop') return Promise.all(Array.from({ length: callers }, caller));
    const pending = [];
    for (const job of jobs) {
      pending.push(call(job));
      if (type === 'stream') await sleep(gapMs());
    }
    return Promise.all(pending);
  }

  await Promise.all(phases.map(run));
  return { calls, mostInFlight };
}

const slowestMs = (calls) => Math.max(0, ...calls.map(({ tookMs }) => tookMs));
const ofKind = ({ calls }, kind) => calls.filter((call) => call.kind === kind);

/** The kind's time limit, which none of its calls reaches without the breaker. */
function limitOf(kind, bare) {
  const neededMs = Math.ceil(Math.max(kind.longestMs, slowestMs(ofKind(bare, kind))) * kind.headroom);
  if (kind.limit === 'none') return 'none';
  return kind.limit === 'default' && neededMs < DEFAULT_TIMEOUT_MS ? 'default' : neededMs;
}

/** Runs the workload without and with a breaker, and lists the ways in which the breaker changed it. */
export async function harmIn(workload) {
  const { kinds, seed } = workload;
  const bare = await inVirtualTime(() => play(workload, (_kind, send) => send()));
  const limits = new Map(kinds.map((kind) => [kind, limitOf(kind, bare)]));
  let hasOpenedOnSilence = false;
  const guarded = await inVirtualTime(async () => {
    const { breaker, methods, close } = await methodsWithSignal(kinds.map(({ name }) => name));
    const functionFor = ({ name }, limit) =>
      limit === 'default'
        ? (send) => methods[name](send)
        : breaker.wrap((send) => send(), limit === 'none' ? {} : { timeout: limit });
    const functions = new Map([...limits].map(([kind, limit]) => [kind, functionFor(kind, limit)]));
    const noteCause = (error) => {
      const whole = breaker.snapshot();
      hasOpenedOnSilence ||= [whole, ...(whole.kinds ?? [])].some(({ lastTrip }) => lastTrip?.rule === 'silence');
      throw error;
    };
    const played = await play(workload, (kind, send) => functions.get(kind)(send).catch(noteCause));
    await close();
    return played;
  }, seed);

  // A silence needs 64 calls in flight and answers that take 10 s, or answers that take a minute.
  const longestMs = slowestMs(bare.calls);
  const maySeemSilent = longestMs >= 60_000 || (longestMs >= 10_000 && bare.mostInFlight >= 64);
  const wasSilent = maySeemSilent && hasOpenedOnSilence;
  const harms: string[] = [];
  for (const kind of wasSilent ? [] : kinds) {
    const calls = ofKind(guarded, kind);
    const note = (harm) => harms.push(`seed ${seed}, ${kind.name} (limit ${limits.get(kind)}): ${harm}`);
    const lost = calls.filter(({ error }) => error !== undefined);
    if (lost.length > 0) note(`lost ${lost.length} of ${calls.length}, first to: ${lost[0].error.message}`);
    const turns = calls.map(({ turn }) => turn).filter((turn) => turn !== undefined);
    if (turns.some((turn, index) => turn < turns[index - 1])) note('reordered');
    const [withMs, withoutMs] = [slowestMs(calls), slowestMs(ofKind(bare, kind))];
    // A call that a silence holds waits for the answer to an overdue one.
    if (withMs > Math.max(withoutMs, kind.longestMs) + MOST_DELAY_MS + (maySeemSilent ? longestMs : 0))
      note(`delayed to ${withMs} ms from ${withoutMs} ms`);
  }
  return { harms, wasSilent, bare, guarded };
}
