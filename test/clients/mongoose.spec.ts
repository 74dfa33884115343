// Mongoose and its driver without a server. The server's errors are made with the driver's own class.
import { expect, it } from '@jest/globals';
import mongoose from 'mongoose';
import { breakerWith, outcomeOf } from '../support/calls.js';
import { stoppedUrl } from '../support/loopback.js';
import { kindOf } from './kind-of.js';

const schema = new mongoose.Schema(
  { age: { type: Number, required: true } },
  { strict: 'throw', bufferTimeoutMS: 20, autoCreate: false, autoIndex: false },
);
const Person = mongoose.createConnection().model('Person', schema);

it.each<[string, string, () => unknown]>([
  ['bug', 'a missing field', () => Person.create({})],
  ['bug', 'a field of the wrong type', () => Person.create({ age: 'old' })],
  ['bug', 'an unknown field', () => Person.create({ age: 1, size: 2 })],
  ['bug', 'a malformed ObjectId', () => new mongoose.Types.ObjectId('x')],
  ['ignore', 'a lookup by a malformed id', () => Person.findById('x')],
  ['timeout', 'a query that never gets a connection', () => Person.findOne()],
])('ends as %s for %s', async (kind, _what, work) => {
  expect(await kindOf(work)).toBe(kind);
});

it('fails when no server can be reached', async () => {
  const url = `mongodb://${new URL(await stoppedUrl()).host}/test`;
  const options = { serverSelectionTimeoutMS: 50 };
  expect(await kindOf(() => mongoose.createConnection(url, options).asPromise())).toBe('failure');
  expect(await kindOf(() => mongoose.mongo.MongoClient.connect(url, options))).toBe('failure');
});

it.each([
  ['client-error', { code: 11000, codeName: 'DuplicateKey' }],
  ['client-error', { code: 121, codeName: 'DocumentValidationFailure' }],
  ['retry', { code: 112, codeName: 'WriteConflict' }],
  ['retry', { code: 251, codeName: 'NoSuchTransaction', errorLabels: ['TransientTransactionError'] }],
  ['failure', { code: 10107, codeName: 'NotWritablePrimary', errorLabels: ['TransientTransactionError'] }],
  ['failure', { code: 91, codeName: 'ShutdownInProgress' }],
  ['timeout', { code: 50, codeName: 'MaxTimeMSExpired' }],
  ['bug', { code: 2, codeName: 'BadValue' }],
  ['unknown-error', { code: 18, codeName: 'AuthenticationFailed' }],
])("ends as %s for the server's %j", async (kind, reply) => {
  expect(await kindOf(() => Promise.reject(new mongoose.mongo.MongoServerError(reply)))).toBe(kind);
});

it('keeps the circuit closed through any number of invalid documents', async () => {
  const breaker = breakerWith();
  for (let i = 0; i < 50; i++) {
    expect(await outcomeOf(breaker.execute(() => Person.create({})))).toMatchObject({ name: 'ValidationError' });
  }
  expect(breaker.state).toBe('closed');
});
