import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { Transport } from '@nestjs/microservices';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { closedAfterTest } from './support.js';

/** Serves a compiled module's `Shop`, and returns its client. */
export async function serveGrpc(module) {
  // A socket file, because Nest does not tell which port gRPC chose.
  const folder = mkdtempSync(join(tmpdir(), 'firebreak-'));
  closedAfterTest({ close: () => rmSync(folder, { recursive: true }) });
  const [url, protoPath] = [`unix:${join(folder, 'grpc')}`, 'test/nest/refusing.proto'];
  const options = { transport: Transport.GRPC, options: { url, protoPath, package: 'shop' } };
  await closedAfterTest(module.createNestMicroservice(options)).listen();
  const { Shop } = loadPackageDefinition(loadSync(protoPath)).shop;
  return closedAfterTest(new Shop(url, credentials.createInsecure()));
}
