import { Controller, Get, HttpCode, NotFoundException, Param, Post } from '@nestjs/common';
import type { Condition, FakeServer } from './fake-server.js';
import { Fakes } from './fakes.js';

const ACTIONS: Record<string, Condition> = { fail: 'failing', hang: 'hanging', slow: 'slow', heal: 'healthy' };

export type FakeReport = Pick<FakeServer, 'url' | 'condition' | 'calls' | 'waiting'>;

/** Breaks and heals the fake dependencies. */
@Controller('fakes')
export class FakesController {
  constructor(private readonly fakes: Fakes) {}

  @Get()
  list(): Record<string, FakeReport> {
    return Object.fromEntries(Object.entries(this.fakes.servers).map(([name, server]) => [name, reportOf(server)]));
  }

  @Post(':name/:action')
  @HttpCode(200)
  act(@Param('name') name: string, @Param('action') action: string): FakeReport {
    const server = choose<FakeServer>(this.fakes.servers, name, 'dependency');
    server.condition = choose(ACTIONS, action, 'action');
    return reportOf(server);
  }
}

function reportOf({ url, condition, calls, waiting }: FakeServer): FakeReport {
  return { url, condition, calls, waiting };
}

function choose<T>(choices: Record<string, T>, name: string, what: string): T {
  if (Object.hasOwn(choices, name)) return choices[name]!;
  throw new NotFoundException(`There is no such ${what}. Use one of: ${Object.keys(choices).join(', ')}.`);
}
