import {
  Controller,
  ForbiddenException,
  Get,
  HttpCode,
  Inject,
  NotFoundException,
  Post,
  Req,
  Res,
  SetMetadata,
  UseGuards,
  VERSION_NEUTRAL,
  type Type,
} from '@nestjs/common';
import { SkipCircuitBreaker } from '../nest/skip-circuit-breaker.decorator.js';
import { SCRIPT, STYLES } from './assets.generated.js';
import { Board } from './board.js';
import { applyControl } from './controls.js';
import { isCrossSite, send, sendJson, urlOf, type HttpRequest, type HttpResponse } from './http.js';
import { SETTINGS, type DashboardSettings } from './options.js';
import { ICON, pageAt } from './page.js';
import { controlQuery, queryOf, viewQuery } from './query.js';
import { Viewers } from './viewers.js';

/** A class for each app, since path and guards are kept on it. Handlers take `@Req()`, which no pipe touches. */
export function controllerFor({ path, guards, decorators }: DashboardSettings): Type {
  @Controller({ path, version: VERSION_NEUTRAL })
  @UseGuards(...guards)
  @SkipCircuitBreaker()
  @SetMetadata('swagger/apiExcludeController', [true])
  class CircuitBreakerDashboardController {
    constructor(
      @Inject(SETTINGS) private readonly settings: DashboardSettings,
      @Inject(Board) private readonly board: Board,
      @Inject(Viewers) private readonly viewers: Viewers,
    ) {}

    @Get()
    page(@Req() request: HttpRequest, @Res() response: HttpResponse): Promise<void> {
      const { pathname } = urlOf(request);
      if (request.params['*']) throw new NotFoundException(`Cannot GET ${pathname}`);
      return send(response, 'text/html', pageAt(this.settings.path, pathname.endsWith('/')));
    }

    @Get('app.js')
    script(@Res() response: HttpResponse): Promise<void> {
      return send(response, 'text/javascript', SCRIPT);
    }

    @Get('app.css')
    styles(@Res() response: HttpResponse): Promise<void> {
      return send(response, 'text/css', STYLES);
    }

    @Get('icon.svg')
    icon(@Res() response: HttpResponse): Promise<void> {
      return send(response, 'image/svg+xml', ICON);
    }

    @Get('api/breakers')
    breakers(@Req() request: HttpRequest, @Res() response: HttpResponse): Promise<void> {
      return sendJson(response, this.board.survey()(queryOf(request, viewQuery)));
    }

    @Get('api/events')
    events(@Req() request: HttpRequest, @Res() response: HttpResponse): void {
      this.viewers.add(request, response, queryOf(request, viewQuery));
    }

    @Post('api/:control')
    @HttpCode(200)
    control(@Req() request: HttpRequest, @Res() response: HttpResponse): Promise<void> {
      if (!this.settings.controls) throw new ForbiddenException('Controls are off. Set controls: true to use them.');
      if (isCrossSite(request)) {
        throw new ForbiddenException(
          "Controls refuse cross-site requests. If this is the dashboard's own page, have your proxy keep the Host header.",
        );
      }
      const circuit = applyControl(this.board.registry, request, queryOf(request, controlQuery));
      this.viewers.update();
      return sendJson(response, circuit);
    }
  }
  return Reflect.decorate([...decorators], CircuitBreakerDashboardController) as Type;
}

/** Fastify tells `/breakers/` from `/breakers`, and Nest drops a route's trailing slash. An empty wildcard matches it. */
export function matchTrailingSlashOnFastify({ prototype }: Type): void {
  Get(['', '*'])(prototype, 'page', Object.getOwnPropertyDescriptor(prototype, 'page')!);
}
