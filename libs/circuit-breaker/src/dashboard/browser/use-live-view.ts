import { useEffect, useRef, useState } from 'preact/hooks';
import type { DashboardView } from '../api.js';
import { apiUrl, type Query } from './server.js';

/** Events come every second, so this much silence means that the page is out of date. */
const SILENCE_MS = 5000;
/** How often a hidden tab asks for the view that keeps its title true. */
const HIDDEN_UPDATE_MS = 5000;

export interface LiveView {
  view: DashboardView | undefined;
  /** The query that `view` answers, which is an earlier one until the server answers the latest. */
  answers: Query;
  /** Whether the server has gone quiet since `view`. */
  isStale: boolean;
}

export function useLiveView(query: Query): LiveView {
  const [live, setLive] = useState<LiveView>({ view: undefined, answers: {}, isStale: false });
  /** Outlives a change of the query, since asking something else does not end a silence. */
  const eventDueAt = useRef<number>();
  const url = apiUrl('events', query);

  useEffect(() => {
    let source: EventSource | undefined;
    let timer: number | undefined;

    function connect(): void {
      disconnect();
      source = new EventSource(url);
      source.onmessage = receive;
      expectEvent();
    }

    function disconnect(): void {
      clearTimeout(timer);
      source?.close();
    }

    function receive({ data }: MessageEvent<string>): void {
      setLive({ view: JSON.parse(data), answers: query, isStale: false });
      eventDueAt.current = undefined;
      if (!document.hidden) return expectEvent();
      // A browser allows six connections to a host, which forgotten tabs must not use up.
      disconnect();
      timer = setTimeout(connect, HIDDEN_UPDATE_MS);
    }

    // EventSource gives up for good after an error status, and never notices a connection that hangs.
    function expectEvent(): void {
      clearTimeout(timer);
      eventDueAt.current ??= performance.now() + SILENCE_MS;
      timer = setTimeout(startOver, eventDueAt.current - performance.now());
    }

    function startOver(): void {
      setLive((last) => ({ ...last, isStale: true }));
      eventDueAt.current = undefined;
      connect();
    }

    connect();
    document.addEventListener('visibilitychange', connect);
    return () => {
      document.removeEventListener('visibilitychange', connect);
      disconnect();
    };
  }, [url]);

  return live;
}
