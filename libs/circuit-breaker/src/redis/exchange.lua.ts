import { BATCH_SIZE, HEARTBEAT_TIMEOUT_MS, HISTORY_TTL_MS, RECORD_TTL_MS } from './protocol.js';
import { VERDICT_SCRIPT } from './verdict.lua.js';

/**
 * The one command that the library sends. It takes a `Request`, stores its overrides and reports, and returns a
 * `RawReply` with everything that has changed since the request's position. docs/redis.md lists the keys.
 */
export const EXCHANGE_SCRIPT = `
local HISTORY_TTL_MS, RECORD_TTL_MS = ${HISTORY_TTL_MS}, ${RECORD_TTL_MS}
local MAX_CHANGES = 100000
local namespace, channel, request = KEYS[1], ARGV[1], cjson.decode(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local malformed, needsNewEpoch, shouldPublish = 0, false, false

-- Runs a command on one of the fleet's keys. A key of the wrong type is deleted first.
local function call(command, name, ...)
  local reply = redis.pcall(command, namespace .. name, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if not reply.err:find('WRONGTYPE') then error(reply) end
  malformed, needsNewEpoch = malformed + 1, needsNewEpoch or command ~= 'GET'
  redis.call('DEL', namespace .. name)
  return redis.call(command, namespace .. name, ...)
end

local function toInteger(text)
  return type(text) == 'string' and #text < 15 and tonumber(text:match('^%d+$') or '') or nil
end

local meta = call('HMGET', 'meta', 'era', 'latest', 'ordered')
local epoch, latest, logVersion = toInteger(meta[1]), toInteger(meta[2]), toInteger(meta[3])
if not (epoch and latest and logVersion) then
  if meta[1] then malformed = malformed + 1 end
  -- Changes are numbered from the clock, so that they come after any changes that outlived this key.
  epoch, latest, logVersion = now, now, now
end
local isPositionValid = request.epoch == string.format('%d', epoch) and request.cursor <= latest
local cursor = isPositionValid and request.cursor or 0

-- Numbers a change to a circuit. The other instances read it at their next tick, or at once if it is urgent.
local function recordChange(id, isUrgent)
  latest, shouldPublish = latest + 1, shouldPublish or isUrgent
  call('ZADD', 'changes', latest, id)
  return latest
end

-- Returns the live instances, each with the last poll that it answered, and removes the others.
local live
local function liveInstances()
  if live then return live end
  live = {}
  local all = call('HGETALL', 'instances')
  for i = 1, #all, 2 do
    local at, answered = all[i + 1]:match('^(%d+) (%d+)$')
    if not at then malformed = malformed + 1 end
    if at and math.abs(now - at) < ${HEARTBEAT_TIMEOUT_MS} then
      live[all[i]] = tonumber(answered)
    else
      call('HDEL', 'instances', all[i])
    end
  end
  return live
end
${VERDICT_SCRIPT}
local function rootIdOf(id)
  return id:match('^[^:]*')
end

-- Returns the time of the last reset of the circuit or of its breaker.
local function resetAt(id)
  return math.max(toInteger(call('ZSCORE', 'resets', id)) or 0, toInteger(call('ZSCORE', 'resets', rootIdOf(id))) or 0)
end

local function forcedAt(text)
  return text and toInteger(text:match('^forced%-%l+ (.*)$')) or 0
end

-- Stores an override or a reset, unless a later one is stored.
local function storeEntry(entry)
  local id, at = entry.id, entry.at
  if at <= resetAt(id) then return end
  if entry.action == 'reset' then
    call('ZADD', 'resets', at, id)
    call('ZREMRANGEBYSCORE', 'resets', 0, now - HISTORY_TTL_MS)
    call('PEXPIRE', 'resets', HISTORY_TTL_MS)
    local all = id == rootIdOf(id) and call('HGETALL', 'overrides') or { id, call('HGET', 'overrides', id) }
    for i = 1, #all, 2 do
      local isCovered = all[i] == id or rootIdOf(all[i]) == id
      if isCovered and forcedAt(all[i + 1]) <= at then call('HDEL', 'overrides', all[i]) end
    end
  else
    local old, new = call('HGET', 'overrides', id), string.format('%s %d', entry.action, at)
    if at < forcedAt(old) or (at == forcedAt(old) and new <= old) then return end
    call('HSET', 'overrides', id, new)
  end
  latest, shouldPublish = latest + 1, true
  logVersion = latest
end

-- Loads a circuit's record, updates it, and returns the verdict as JSON. It throws if the record is malformed.
local function updateCircuit(id, report)
  local text = call('GET', 'circuit:' .. id)
  if not text and not (report and report.caller) then call('ZREM', 'changes', id) end
  local lastResetAt = resetAt(id)
  local record = text and cjson.decode(text) or { members = {}, concern = 0, cleared = 0, resetAt = lastResetAt }
  local open = record.open
  assert(not open or open.deadline - now < 2 ^ 32 and open.round + open.failedProbes + open.votes + open.quorum >= 0)
  local hasExpired = open and now > open.deadline + RECORD_TTL_MS
  local isObsolete = hasExpired or lastResetAt > record.resetAt
  if isObsolete then
    -- A verdict whose votes all came after a late reset stands. The instance that gave the reset has yet to read it.
    local stands = open and not hasExpired and (open.votedAt or 0) > lastResetAt
    if stands then recordChange(id, true) else clearRecord(id, record) end
    record.resetAt, record.hasLapsed = lastResetAt, hasExpired
  end
  local verdict = cjson.encode(decide(id, record, report))
  if isObsolete or (report and (text or report.caller)) then
    local openForMs = record.open and math.max(0, record.open.deadline - now) or 0
    call('SET', 'circuit:' .. id, cjson.encode(record), 'PX', openForMs + RECORD_TTL_MS)
  end
  return verdict
end

local verdicts, hasVerdict = {}, {}
local function addVerdict(id, report)
  if hasVerdict[id] then return end
  hasVerdict[id] = true
  local isValid, verdict = pcall(updateCircuit, id, report)
  if not isValid then
    redis.call('DEL', namespace .. 'circuit:' .. id)
    verdict, malformed = updateCircuit(id, report), malformed + 1
  end
  table.insert(verdicts, verdict)
end

call('HSET', 'instances', request.instance, string.format('%d %d', now, isPositionValid and request.answered or 0))
if request.isLeaving then call('HDEL', 'instances', request.instance) end
for _, entry in ipairs(request.entries) do storeEntry(entry) end

-- Counting the entries reveals an eviction. It also makes one less likely, by marking both keys as recently used.
local logSize = call('HLEN', 'overrides') + call('ZCARD', 'resets')
local isUpToDate = isPositionValid and request.logVersion == logVersion and request.logSize == logSize
-- An instance that has yet to read a reset could undo it with its reports, so they are dropped.
if isUpToDate then
  for _, report in ipairs(request.reports) do addVerdict(report.id, report) end
end
if cursor < latest then
  local upTo = latest
  local changes = call('ZRANGEBYSCORE', 'changes', cursor + 1, upTo, 'WITHSCORES', 'LIMIT', 0, ${BATCH_SIZE})
  for i = 1, #changes, 2 do addVerdict(changes[i]) end
  cursor = #changes == ${2 * BATCH_SIZE} and tonumber(changes[#changes]) or upTo
  call('ZREMRANGEBYRANK', 'changes', 0, -MAX_CHANGES - 1)
end
local overrides = isUpToDate and {} or call('HGETALL', 'overrides')
local resets = isUpToDate and {} or call('ZRANGE', 'resets', 0, -1, 'WITHSCORES')
local instances = 0
for _ in pairs(liveInstances()) do instances = instances + 1 end

-- A new epoch makes every instance send again what it knows.
if needsNewEpoch then epoch = math.max(now, epoch + 1) end
call('HSET', 'meta', 'era', epoch, 'latest', latest, 'ordered', logVersion)
for _, name in ipairs({ 'meta', 'changes' }) do call('PEXPIRE', name, HISTORY_TTL_MS) end
call('PEXPIRE', 'instances', RECORD_TTL_MS)
if shouldPublish then redis.call('PUBLISH', channel, latest) end

local header = {
  now = now,
  position = { epoch = string.format('%d', epoch), cursor = cursor, logVersion = logVersion, logSize = logSize },
  latest = latest,
  instances = instances,
  isUpToDate = isUpToDate,
  malformed = malformed,
}
return { cjson.encode(header), verdicts, overrides, resets }
`;
