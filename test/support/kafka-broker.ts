import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

export interface KafkaBroker {
  readonly address: string;
  stop(): Promise<void>;
}

/** librdkafka's mock broker, which speaks Kafka's protocol. It makes a topic, of four partitions, when one is first named. */
export async function startKafka(): Promise<KafkaBroker> {
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-kafka-'));
  try {
    const program = join(folder, 'broker');
    await promisify(execFile)('gcc', ['test/support/kafka-broker.c', '-o', program, '-lrdkafka']).catch((cause) => {
      throw new Error('The Kafka broker did not compile. It needs `apt-get install gcc librdkafka-dev`.', { cause });
    });
    const broker = spawn(program, { stdio: ['pipe', 'pipe', 'inherit'] });
    const exited = once(broker, 'exit');
    for await (const address of createInterface(broker.stdout))
      return { address, stop: async () => void (broker.stdin.end(), await exited) };
    throw new Error('The Kafka broker ended before it gave its address.');
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
