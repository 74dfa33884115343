import { describe, expect, it, jest } from '@jest/globals';
import { CallTimeoutError } from 'nestjs-firebreak';
import { breakerWith, never, outcomeOf, pass } from '../../../../test/support/calls.js';
import { after, fail, rig, useFakeTimers, WAYS_WITH_SIGNALS } from '../../../../test/support/ways.js';

useFakeTimers();

/** Starts `work` inside a request whose deadline ends after 100 ms, and tells how the work itself ends. */
async function shared(work, options = {}) {
  let result;
  const request = breakerWith({ deadline: 100, ...options }).execute(() => (result = outcomeOf(work())));
  await Promise.all([expect(request).rejects.toBeInstanceOf(CallTimeoutError), pass(1000)]);
  return result;
}

/** A protected call that can be stopped, and takes 200 ms. */
const slowCall = () => breakerWith().execute(({ signal }) => (signal, after(200)()));

describe.each(WAYS_WITH_SIGNALS)('a detached call through $name', (way) => {
  const detached = (options = {}, site = {}) => rig(way, options, { detached: true, ...site }).strictCall;

  it('outlives the deadline around it, which ends any other', async () => {
    expect(await shared(() => rig(way).strictCall(after(200)))).toBeInstanceOf(CallTimeoutError);
    expect(await shared(() => detached()(after(200)))).toBe('ok');
  });

  it('keeps that deadline from the calls in its work and in its fallback', async () => {
    expect(await shared(() => detached()(after(10, slowCall)))).toBe('ok');
    expect(await shared(() => detached({ retry: true })(after(10, slowCall)))).toBe('ok');
    expect(await shared(() => detached({}, { fallback: slowCall })(after(10, fail)))).toBe('ok');
  });

  it.each([{}, { retry: true }])('retries past the deadline of a call with %j', async (outer) => {
    const work = jest.fn(after(10)).mockImplementationOnce(fail).mockImplementationOnce(fail);
    expect(await shared(() => detached({ retry: { delay: 150, jitter: false } })(work), outer)).toBe('ok');
  });

  it('binds the calls inside it to its own deadline', async () => {
    let inner;
    await shared(() => detached({ deadline: 150 })(() => (inner = outcomeOf(slowCall()))));
    expect(await inner).toMatchObject({ timeoutMs: 150 });
  });

  it("ends with its caller's signal", async () => {
    const caller = new AbortController();
    setTimeout(() => caller.abort('left'), 150);
    expect(await shared(() => detached()(never, caller.signal))).toBe('left');
  });

  it('still shares the bulkhead slot of a call around it', async () => {
    const { breaker, strictCall } = rig(way, { bulkhead: { maxConcurrent: 1 } }, { detached: true });
    expect(await breaker.execute(() => strictCall(async () => 'ok'))).toBe('ok');
  });
});
