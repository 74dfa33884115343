// docs/queues.md shows MailProcessor as a recipe: change them together.
import { describe } from '@jest/globals';
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Inject, type OnModuleDestroy } from '@nestjs/common';
import { Queue, WaitingError, type Job } from 'bullmq';
import { CircuitOpenError } from 'nestjs-firebreak';
import { boot, closedAfterTest } from '../nest/support.js';
import { startRedis } from '../support/redis-server.js';
import { itLosesNothing, MailApi, Mailer, mailModule } from './mail.js';

function processor(concurrency: number) {
  @Processor('mail', { concurrency })
  class MailProcessor extends WorkerHost implements OnModuleDestroy {
    @Inject(Mailer) private readonly mailer: Mailer;
    @Inject(MailApi) private readonly api: MailApi;

    async process(job: Job<{ to: string }>, token?: string) {
      this.api.pickups.push(job.data.to);
      try {
        await this.mailer.send(job.data.to);
      } catch (error) {
        if (!(error instanceof CircuitOpenError)) throw error;
        await job.moveToWait(token);
        throw new WaitingError();
      }
    }

    onModuleDestroy() {
      void this.worker.close();
    }
  }
  return MailProcessor;
}

describe("BullMQ's jobs, with the default of one attempt", () => {
  itLosesNothing(async () => {
    const redis = await startRedis();
    closedAfterTest({ close: () => redis.stop() });
    const connection = { host: '127.0.0.1', port: redis.port };
    const queue = closedAfterTest(new Queue('mail', { connection }));
    return {
      add: (people) => queue.addBulk(people.map((to) => ({ name: 'welcome', data: { to } }))),
      isEmpty: async () => (await queue.getJobCountByTypes('waiting', 'active', 'delayed', 'failed')) === 0,
      start(api, concurrency) {
        const imports = [BullModule.forRoot({ connection }), BullModule.registerQueue({ name: 'mail' })];
        return boot(mailModule(api, { imports, providers: [processor(concurrency)] }));
      },
    };
  });
});
