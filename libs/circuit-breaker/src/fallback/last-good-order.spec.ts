import { describe, expect, it } from '@jest/globals';
import { ForbiddenException } from '@nestjs/common';
import { lastGood } from 'nestjs-firebreak';
import { concat, defer, lastValueFrom, of, Subject, throwError } from 'rxjs';
import { breakerWith, deferred, outcomeOf } from '../../../../test/support/calls.js';
import { httpError } from '../../../../test/support/ways.js';

const outage = httpError(503);
const answers = (value: unknown) => () => Promise.resolve(value);
const throws = (error: unknown) => () => Promise.reject(error);

function protect(fn, maxEntries?: number) {
  const fallback = lastGood({ key: (_, id = 'doc') => id, maxAge: '1h', maxEntries });
  return breakerWith({ trip: { failureCount: 100 } }).wrap(fn, { fallback });
}

describe.each([
  ['a Promise', (maxEntries?) => protect((work) => work(), maxEntries)],
  [
    'an Observable',
    (maxEntries?) => {
      const get = protect((work) => defer(work), maxEntries);
      return (work, id?) => lastValueFrom(get(work, id));
    },
  ],
])('lastGood of %s', (_, make) => {
  it.each([httpError(403), httpError(404), new ForbiddenException()])(
    'serves nothing after %o, until there is a new answer',
    async (no) => {
      const get = make();
      await get(answers('private'));
      await get(answers('other'), 'other');
      expect(await outcomeOf(get(throws(no)))).toBe(no);
      expect(await outcomeOf(get(throws(outage)))).toBe(outage);
      expect(await get(throws(outage), 'other')).toBe('other');
      await get(answers('restored'));
      expect(await get(throws(outage))).toBe('restored');
    },
  );

  it.each([
    ['a newer one', answers('new'), 'new'],
    ['a withdrawal', throws(httpError(403)), outage],
  ])('lets no slow old answer replace %s', async (_, later, served) => {
    const [get, slow] = [make(), deferred()];
    const earlier = get(() => slow.promise);
    await outcomeOf(get(later));
    slow.resolve('old');
    expect(await earlier).toBe('old');
    expect(await outcomeOf(get(throws(outage)))).toBe(served);
  });

  it('obeys a withdrawal that comes slowly, since it may be the later news', async () => {
    const [get, slow] = [make(), deferred()];
    const earlier = outcomeOf(get(() => slow.promise));
    await get(answers('private'));
    slow.reject(httpError(403));
    await earlier;
    expect(await outcomeOf(get(throws(outage)))).toBe(outage);
  });

  it('loses no answer to lookups of things that do not exist', async () => {
    const get = make(2);
    await get(answers('kept'));
    for (const id of ['x', 'y', 'z']) await outcomeOf(get(throws(httpError(404)), id));
    expect(await outcomeOf(get(throws(outage)))).toBe('kept');
  });
});

describe('lastGood of a stream with many values', () => {
  it('serves nothing after the stream has ended with a 403', async () => {
    const get = protect((source) => source);
    await outcomeOf(lastValueFrom(get(concat(of('private'), defer(throws(httpError(403)))))));
    expect(await outcomeOf(lastValueFrom(get(throwError(() => outage))))).toBe(outage);
  });

  it("keeps a feed's latest value, though a later call has come and gone", async () => {
    const [get, feed] = [protect((source) => source), new Subject()];
    get(feed).subscribe();
    feed.next(1);
    await lastValueFrom(get(of(2)));
    feed.next(3);
    feed.complete();
    expect(await lastValueFrom(get(throwError(() => outage)))).toBe(3);
  });
});
