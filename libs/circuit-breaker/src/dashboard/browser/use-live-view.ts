import { useEffect, useState } from 'preact/hooks';
import type { DashboardView } from '../api.js';
import { apiUrl, type Query } from './server.js';

/** Events come every second, so this much silence means that the page is out of date. */
const SILENCE_MS = 5000;

/** The latest view, and whether the server has gone quiet since. */
export function useLiveView(query: Query): { view: DashboardView | undefined; isStale: boolean } {
  const [view, setView] = useState<DashboardView>();
  const [isStale, setStale] = useState(false);
  const url = apiUrl('events', query);

  useEffect(() => {
    let source: EventSource | undefined;
    let watchdog: number | undefined;

    // EventSource gives up for good after an error status, and never notices a connection that hangs.
    function expectEvent(): void {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => {
        setStale(true);
        connect();
      }, SILENCE_MS);
    }

    function disconnect(): void {
      clearTimeout(watchdog);
      source?.close();
    }

    function connect(): void {
      disconnect();
      // A browser allows six connections to a host, which forgotten tabs must not use up.
      if (document.hidden) return;
      source = new EventSource(url);
      source.onmessage = ({ data }) => {
        setView(JSON.parse(data));
        setStale(false);
        expectEvent();
      };
      expectEvent();
    }

    connect();
    document.addEventListener('visibilitychange', connect);
    return () => {
      document.removeEventListener('visibilitychange', connect);
      disconnect();
    };
  }, [url]);

  return { view, isStale };
}
