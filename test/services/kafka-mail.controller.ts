import { Controller, Logger } from '@nestjs/common';
import { Ctx, EventPattern, KafkaContext, KafkaRetriableException, Payload } from '@nestjs/microservices';
import { Breaker, InjectBreaker } from 'nestjs-firebreak';

// Add this to the transport's options. Without it, a partition where the group has no commit yet skips to its end.
export const kafkaOptions = { subscribe: { fromBeginning: true } };

export abstract class MailClient {
  abstract send(to: string, signal: AbortSignal): Promise<void>;
}

@Controller()
export class MailController {
  constructor(
    @InjectBreaker('mail') private readonly breaker: Breaker,
    private readonly client: MailClient,
  ) {}

  @EventPattern<string>('welcome')
  async welcome(@Payload() to: string, @Ctx() context: KafkaContext): Promise<void> {
    try {
      await this.breaker.execute(({ signal }) => this.client.send(to, signal), { timeout: '5s' });
    } catch (error) {
      // An event that can never succeed would hold up its partition for good.
      if ((error as { response?: Response }).response?.status === 422) return Logger.warn('An address was rejected.');
      pausePartition(context);
      throw new KafkaRetriableException('The mail was not sent.');
    }
  }
}

function pausePartition(context: KafkaContext): void {
  const consumer = context.getConsumer();
  const partition = [{ topic: context.getTopic(), partitions: [context.getPartition()] }];
  consumer.pause(partition);
  setTimeout(() => {
    // A consumer that has stopped has nothing paused, and its resume() throws.
    if (consumer.paused().length > 0) consumer.resume(partition);
  }, 5000).unref();
}
