import { afterEach, beforeEach, describe, expect, test, jest } from '@jest/globals';
import { once } from 'node:events';
import { get } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { deferred, play } from '../support/calls.js';
import { CLOCKS_ONLY, eventsOf, eventWhere, openStream, PLATFORMS, startDashboard } from '../support/dashboard.js';

beforeEach(() => jest.useFakeTimers(CLOCKS_ONLY));
afterEach(() => jest.useRealTimers());

/** The server's end of the next request. */
async function nextResponse(app) {
  return (await once(app.getHttpServer(), 'request'))[1];
}

/** A viewer that reads nothing, once every buffer between it and the app is full. */
async function startStalledViewer(adapter) {
  const breakers = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`${index}-`.repeat(50), {}]));
  const dashboard = await startDashboard({ adapter, breakers });
  const [response, stream] = await Promise.all([
    nextResponse(dashboard.app),
    openStream(`${dashboard.url}/api/events?limit=200`),
  ]);
  const tick = () => (jest.advanceTimersByTime(1000), setImmediate());
  do await tick();
  while (response.writableLength === 0);
  return { ...dashboard, response, stream, tick };
}

describe.each(PLATFORMS)('on %s', (_name, adapter) => {
  test('a viewer gets a view at once, then one each second, and one straight after a control', async () => {
    const { url, registry, control } = await startDashboard({ adapter, prepare: (app) => app.enableCors() });
    const stream = await openStream(`${url}/api/events`);
    expect(stream.headers).toMatchObject({
      'content-type': 'text/event-stream; charset=utf-8',
      'access-control-allow-origin': '*',
    });
    const events = eventsOf(stream);
    const nextState = async () => (await events.next()).value.detail.state;

    expect(await nextState()).toBe('closed');
    await play(registry.get('payments'), 'FF');
    jest.advanceTimersByTime(1000);
    expect(await nextState()).toBe('open');
    await control('force-closed', { breaker: 'payments' });
    expect(await nextState()).toBe('forced-closed');
  });

  test('a stalled viewer holds about one event, delays nobody, and catches up when it reads again', async () => {
    const { url, registry, response, stream, tick } = await startStalledViewer(adapter);
    registry.list()[0].forceOpen();
    for (let second = 0; second < 100; second++) await tick();
    const { value: view } = await eventsOf(await openStream(`${url}/api/events?limit=200`)).next();
    expect(view.counts.refusing).toBe(1);
    expect(response.writableLength).toBeLessThan(2 * JSON.stringify(view).length);

    response.once('drain', tick);
    const caughtUp = await eventWhere(eventsOf(stream), ({ at }) => at > view.at);
    expect(caughtUp.counts.refusing).toBe(1);
  });

  test('no stream holds up app.close(), not even a stalled one', async () => {
    const { url, close, response } = await startStalledViewer(adapter);
    const reading = await openStream(`${url}/api/events`);
    const ended = new Promise((resolve) => reading.resume().on('close', resolve));
    await close();
    await ended;
    expect(response.destroyed).toBe(true);
  });

  test('a stream ends after five minutes, so that the guards run again', async () => {
    const { app, url } = await startDashboard({ adapter });
    const [response] = await Promise.all([nextResponse(app), openStream(`${url}/api/events`)]);
    jest.advanceTimersByTime(299_000);
    expect(response.destroyed).toBe(false);
    jest.advanceTimersByTime(1000);
    expect(response.destroyed).toBe(true);
  });

  test('the 101st viewer is refused until another leaves', async () => {
    const { app, url } = await startDashboard({ adapter });
    const open = () => openStream(`${url}/api/events`);
    expect((await fetch(`${url}/api/events`, { method: 'HEAD' })).status).toBe(200);
    const [response, first] = await Promise.all([nextResponse(app), open()]);
    const others = await Promise.all(Array.from({ length: 99 }, open));
    expect(others.map(({ statusCode }) => statusCode)).toEqual(Array(99).fill(200));
    expect((await open()).statusCode).toBe(503);

    first.destroy();
    await once(response, 'close');
    expect((await open()).statusCode).toBe(200);
  });

  test('a viewer that leaves while a guard runs is sent nothing', async () => {
    const [asked, verdict] = [deferred(), deferred()];
    const canActivate = () => (asked.resolve(true), verdict.promise);
    const { app, url } = await startDashboard({ adapter, dashboard: { guards: [{ canActivate }] } });
    const request = get(`${url}/api/events`, { agent: false }).on('error', () => {});
    const [response] = await Promise.all([nextResponse(app), asked.promise]);
    request.destroy();
    await once(response, 'close');

    const write = jest.spyOn(response, 'write');
    verdict.resolve(true);
    await setImmediate();
    jest.advanceTimersByTime(1000);
    expect(write).not.toHaveBeenCalled();
  });
});
