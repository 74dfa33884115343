import { expect, it } from '@jest/globals';
import { Redis } from 'ioredis';
import { redisState } from 'nestjs-firebreak/redis';

const client = new Redis({ lazyConnect: true });

it.each([undefined, {}, 'redis://user:secret@127.0.0.1'])('refuses %o as a client, without repeating it', (value) => {
  expect(() => redisState(value)).toThrow(/expected an ioredis client, such as new Redis\(url\)\.$/);
});

it.each([
  [{ quorum: 0 }, 'quorum is 0'],
  [{ quorum: 2.5 }, 'quorum is 2.5'],
  [{ quorum: '150%' }, 'quorum is "150%"'],
  [{ prefix: '' }, 'prefix is ""'],
  [{ prefix: 'a{}' }, 'Redis Cluster'],
  [{ quorom: 2 }, 'Did you mean "quorum"?'],
])('refuses %j and says why', (options, message) => {
  expect(() => redisState(client, { prefix: 'shop', ...options })).toThrow(message);
});

it.each([3, '3', 0.75, '75%', undefined])('takes a quorum of %o', (quorum) => {
  expect(() => redisState(client, { prefix: 'shop', quorum })).not.toThrow();
});

it.each([undefined, {}, { prefix: undefined, quorum: 2 }])(
  'requires a prefix, and names the old one (%j)',
  (options) => {
    expect(() => redisState(client, options)).toThrow(/prefix is required.*pass 'firebreak' to keep what is stored/);
  },
);
