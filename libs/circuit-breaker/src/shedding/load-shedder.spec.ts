import { describe, expect, it } from '@jest/globals';
import { simulate, type Request } from '../../../../test/support/simulated-server.js';
import { LoadShedder } from './load-shedder.js';

/** Simulated requests take 10 ms each. */
const CAPACITY = 100;
const SEEDS = Array.from({ length: 10 }, (_, index) => index + 1);

const answered = (requests: Request[]) => requests.filter(({ latencyMs }) => latencyMs !== undefined);
const refused = (requests: Request[]) => requests.length - answered(requests).length;
const after = (seconds: number, requests: Request[]) => requests.filter(({ sentAt }) => sentAt >= seconds * 1000);
const shareOf = (priority, requests: Request[]) => {
  const own = requests.filter((request) => request.priority === priority);
  return answered(own).length / own.length;
};
function p99(requests: Request[]) {
  const sorted = answered(requests).sort((a, b) => a.latencyMs - b.latencyMs);
  return sorted[Math.ceil(0.99 * sorted.length) - 1].latencyMs;
}

describe.each([
  ['kept connections', true],
  ['a new connection for each request', false],
])('with %s', (_, keepAlive) => {
  describe.each([
    ['at once', 0],
    ['after I/O', 5],
  ])('and a handler that computes %s', (_, ioMs) => {
    const run = (load, seconds, more = {}) => simulate({ keepAlive, ioMs, load: () => load, seconds, ...more });

    it.each([1.5, 3])('at %d times capacity, 80%% of capacity is answered promptly', (load) => {
      const requests = after(10, run(load, 40));
      expect(answered(requests).length / 30).toBeGreaterThan(0.8 * CAPACITY);
      expect(p99(requests)).toBeLessThan(150);
    });

    it('at half of capacity nothing is refused', () => {
      expect(refused(run(0.5, 600))).toBe(0);
    });

    it.each([
      ['a garbage collection of 0.3 s', { at: 2000, ms: 300 }],
      ['a garbage collection of 2 s', { at: 2000, ms: 2000 }],
      ['a boot', { at: 0, ms: 1500 }],
    ])('nothing is refused after %s', (_, stall) => {
      expect(SEEDS.map((seed) => refused(run(0.5, 12, { stall, seed })))).toEqual(SEEDS.map(() => 0));
    });

    it('once the first backlog is gone, 99% of high priority is answered at twice capacity', () => {
      expect(shareOf('high', after(10, run(2, 40, { priorities: ['high', 'normal', 'normal'] })))).toBeGreaterThan(
        0.99,
      );
    });

    it('low priority goes first', () => {
      const requests = run(1.5, 30, { priorities: ['low', 'normal'] });
      expect(shareOf('low', requests)).toBeLessThan(shareOf('normal', requests) - 0.2);
    });

    it('refusals end soon after the overload does', () => {
      const requests = simulate({ keepAlive, ioMs, load: (at) => (at < 10_000 ? 3 : 0.5), seconds: 30 });
      expect([refused(requests) > 0, refused(after(13, requests))]).toEqual([true, 0]);
    });
  });

  it('background work that never lets the loop idle is no overload', () => {
    expect(refused(simulate({ keepAlive, load: () => 0.3, seconds: 120, backgroundMs: 2 }))).toBe(0);
  });
});

/** So many clients that each ask again as soon as they are answered. Returns how many requests were admitted. */
function closedLoop(turns: number, perTurn: number, reconnects: boolean) {
  let [now, admitted] = [0, 0];
  const shedder = new LoadShedder(() => now);
  for (let turn = 0; turn < turns; turn++) {
    if (reconnects) shedder.noteConnection();
    for (let each = 0; each < perTurn; each++) {
      const isAdmitted = shedder.admit(now, () => 'normal');
      admitted += Number(isAdmitted);
      now += isAdmitted ? 5 : 0.3;
    }
    shedder.endTurn(now);
  }
  return { admitted, servingShare: (admitted * 5) / now };
}

it('a process that is always busy but answers promptly refuses nothing', () => {
  expect(closedLoop(1000, 20, false).admitted).toBe(20_000);
});

it('clients that reconnect at once cannot make a process refuse everything', () => {
  expect(closedLoop(100_000, 1, true).servingShare).toBeGreaterThan(0.4);
});

it('nor can a flood of refusals on kept connections', () => {
  expect(closedLoop(2000, 200, false).admitted).toBeGreaterThan(2000);
});

it('stops following the event loop after one turn without a request', () => {
  const shedder = new LoadShedder(() => 0);
  shedder.admit(0, () => 'normal');
  shedder.endTurn(1);
  expect(shedder.isFollowingTurns).toBe(true);
  shedder.endTurn(2);
  expect(shedder.isFollowingTurns).toBe(false);
});

it.each([
  [true, 0.2],
  [false, 0.05],
])('a batch job that takes 50 ms of each turn starts no shedding (keep-alive %o, load %d)', (keepAlive, load) => {
  expect(refused(simulate({ keepAlive, load: () => load, seconds: 60, backgroundMs: 50 }))).toBe(0);
});

it('heavy handlers that first wait for I/O are shed too, when each request has a new connection', () => {
  const requests = after(20, simulate({ keepAlive: false, load: () => 1.5, seconds: 50, cpuMs: 50, ioMs: 30 }));
  expect(p99(requests)).toBeLessThan(500);
});
