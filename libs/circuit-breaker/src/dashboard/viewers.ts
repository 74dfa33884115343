import { Inject, Injectable, ServiceUnavailableException, type OnModuleDestroy } from '@nestjs/common';
import type { ServerResponse } from 'node:http';
import { Board } from './board.js';
import { openEventStream, type HttpRequest, type HttpResponse } from './http.js';
import type { ViewQuery } from './query.js';

const UPDATE_MS = 1000;
const MOST_VIEWERS = 100;
/** Browsers reconnect by themselves. That runs the guards again, and frees the place of a viewer that is gone. */
const STREAM_LIFE_MS = 300_000;

interface Viewer {
  readonly stream: ServerResponse;
  readonly query: ViewQuery;
  readonly endsAt: number;
}

/** The open event streams. Each event is a whole view, so a viewer that falls behind just misses some. */
@Injectable()
export class Viewers implements OnModuleDestroy {
  private readonly viewers = new Set<Viewer>();
  private timer: NodeJS.Timeout | undefined = undefined;
  private isClosed = false;

  constructor(@Inject(Board) private readonly board: Board) {}

  add(request: HttpRequest, response: HttpResponse, query: ViewQuery): void {
    if (this.isClosed) throw new ServiceUnavailableException('The app is shutting down.');
    if (this.viewers.size >= MOST_VIEWERS) {
      throw new ServiceUnavailableException(`The dashboard already has ${MOST_VIEWERS} viewers.`);
    }
    const stream = openEventStream(response);
    // A viewer may have left while the guards ran.
    if (request.method === 'HEAD' || stream.destroyed) return void stream.end();

    const viewer = { stream, query, endsAt: performance.now() + STREAM_LIFE_MS };
    this.viewers.add(viewer);
    stream.once('close', () => this.remove(viewer));
    this.timer ??= setInterval(() => this.update(), UPDATE_MS).unref();
    stream.write(`retry: ${UPDATE_MS}\n`);
    this.update([viewer]);
  }

  update(viewers: Iterable<Viewer> = this.viewers): void {
    let viewFor: ReturnType<Board['survey']> | undefined;
    for (const viewer of viewers) {
      const { stream, query, endsAt } = viewer;
      if (performance.now() >= endsAt || stream.writableEnded) this.remove(viewer);
      else if (!stream.writableNeedDrain) {
        viewFor ??= this.board.survey();
        stream.write(`data: ${JSON.stringify(viewFor(query))}\n\n`);
      }
    }
  }

  /** Runs before the HTTP server closes, which would wait for every stream. */
  onModuleDestroy(): void {
    this.isClosed = true;
    for (const viewer of this.viewers) this.remove(viewer);
  }

  private remove(viewer: Viewer): void {
    if (!this.viewers.delete(viewer)) return;
    // Ending alone would wait for a stalled viewer to read.
    viewer.stream.end().destroy();
    if (this.viewers.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}
