import { readFileSync, statSync } from 'node:fs';
import { CircuitBreakerSetupError } from '../errors/errors.js';

const MOST_BYTES = 1024 * 1024;

/** The file's text, without a byte order mark and with `\n` for each line end. */
export function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readBytes(file);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new CircuitBreakerSetupError(`${file}: ${code === 'ENOENT' ? 'there is no such rules file' : message}.`);
  }
  // YAML allows UTF-16 after a byte order mark, and Windows PowerShell's `>` writes it.
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  // Text pasted from a web page has no-break spaces, which YAML would take as part of a name.
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
}

function readBytes(file: string): Buffer {
  const stats = statSync(file);
  // Reading a pipe or a device might never end.
  if (!stats.isFile())
    throw new Error(`expected a rules file, but this is ${stats.isDirectory() ? 'a folder' : 'no file'}`);
  if (stats.size > MOST_BYTES) {
    throw new Error(`the file has ${stats.size} bytes, and a rules file may have at most 1 MB (${MOST_BYTES} bytes)`);
  }
  return readFileSync(file);
}
