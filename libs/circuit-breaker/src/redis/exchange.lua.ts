import { JUDGE } from './judge.lua.js';
import { ALIVE_MS, BATCH, KEEP_MS, LAPSE_MS } from './protocol.js';

/**
 * The one command that the library sends: it takes a `Request` and gives a `Reply`. Its only declared key is the
 * fleet's namespace, which puts it on the cluster node that holds all the others.
 */
export const EXCHANGE = `
local KEEP_MS = ${KEEP_MS}
local MOST_CHANGES = 100000
local space, channel, request = KEYS[1], ARGV[1], cjson.decode(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local malformed, isWrecked, isUrgent = 0, false, false

-- A key of the wrong type is replaced.
local function call(command, name, ...)
  local reply = redis.pcall(command, space .. name, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if not reply.err:find('WRONGTYPE') then error(reply) end
  malformed, isWrecked = malformed + 1, isWrecked or command ~= 'GET'
  redis.call('DEL', space .. name)
  return redis.call(command, space .. name, ...)
end

local function whole(text)
  return type(text) == 'string' and #text < 15 and tonumber(text:match('^%d+$') or '') or nil
end

local stored = call('HMGET', 'meta', 'era', 'latest', 'ordered')
local era, latest, ordered = whole(stored[1]), whole(stored[2]), whole(stored[3])
if not (era and latest and ordered) then
  if stored[1] then malformed = malformed + 1 end
  -- Changes are numbered from the clock, so that they come after any that outlived this key.
  era, latest, ordered = now, now, now
end
local isKnown = request.era == string.format('%d', era) and request.cursor <= latest
local cursor = isKnown and request.cursor or 0

local function announce(id, urgent)
  latest, isUrgent = latest + 1, isUrgent or urgent
  call('ZADD', 'changes', latest, id)
  return latest
end

-- The live instances, each with the last roll call that it answered.
local roll
local function alive()
  if roll then return roll end
  roll = {}
  local all = call('HGETALL', 'instances')
  for i = 1, #all, 2 do
    local at, answered = all[i + 1]:match('^(%d+) (%d+)$')
    if not at then malformed = malformed + 1 end
    if at and math.abs(now - at) < ${ALIVE_MS} then
      roll[all[i]] = tonumber(answered)
    else
      call('HDEL', 'instances', all[i])
    end
  end
  return roll
end
${JUDGE}
local function resetAt(id)
  return math.max(whole(call('ZSCORE', 'resets', id)) or 0, whole(call('ZSCORE', 'resets', id:match('^[^:]*'))) or 0)
end

local function forcedAt(text)
  return text and whole(text:match('^forced%-%l+ (.*)$')) or 0
end

local function obey(order)
  local id, at = order.id, order.at
  if at <= resetAt(id) then return end
  if order.action == 'reset' then
    call('ZADD', 'resets', at, id)
    call('ZREMRANGEBYSCORE', 'resets', 0, now - KEEP_MS)
    call('PEXPIRE', 'resets', KEEP_MS)
    local all = id:find(':') and { id, call('HGET', 'overrides', id) } or call('HGETALL', 'overrides')
    for i = 1, #all, 2 do
      local isCovered = all[i] == id or all[i]:match('^[^:]*') == id
      if isCovered and forcedAt(all[i + 1]) <= at then call('HDEL', 'overrides', all[i]) end
    end
  else
    local old, new = call('HGET', 'overrides', id), string.format('%s %d', order.action, at)
    if at < forcedAt(old) or (at == forcedAt(old) and new <= old) then return end
    call('HSET', 'overrides', id, new)
  end
  latest, isUrgent = latest + 1, true
  ordered = latest
end

local function settle(id, report)
  local text = call('GET', 'circuit:' .. id)
  if not text and not (report and report.member) then call('ZREM', 'changes', id) end
  local lastReset = resetAt(id)
  local record = text and cjson.decode(text) or { members = {}, concern = 0, cleared = 0, resetAt = lastReset }
  local open = record.open
  assert(not open or open.deadline - now < 2 ^ 32 and open.round + open.failedProbes + open.votes + open.quorum >= 0)
  local hasLapsed = open and now > open.deadline + ${LAPSE_MS}
  local isVoid = hasLapsed or lastReset > record.resetAt
  if isVoid then
    clear(id, record)
    record.resetAt, record.hasLapsed = lastReset, hasLapsed
  end
  local verdict = cjson.encode(judge(id, record, report))
  if isVoid or (report and (text or report.member)) then
    local waitMs = record.open and math.max(0, record.open.deadline - now) or 0
    call('SET', 'circuit:' .. id, cjson.encode(record), 'PX', waitMs + ${LAPSE_MS})
  end
  return verdict
end

local verdicts, settled = {}, {}
local function answer(id, report)
  if settled[id] then return end
  settled[id] = true
  local isRead, verdict = pcall(settle, id, report)
  if not isRead then
    redis.call('DEL', space .. 'circuit:' .. id)
    verdict, malformed = settle(id, report), malformed + 1
  end
  table.insert(verdicts, verdict)
end

call('HSET', 'instances', request.instance, string.format('%d %d', now, isKnown and request.answered or 0))
for _, order in ipairs(request.orders) do obey(order) end
-- Reports made before hearing of a reset would undo it.
local current = isKnown and request.ordered == ordered
if request.leaving then call('HDEL', 'instances', request.instance) end
if current then
  for _, report in ipairs(request.reports) do answer(report.id, report) end
end
if cursor < latest then
  local upTo = latest
  local changes = call('ZRANGEBYSCORE', 'changes', cursor + 1, upTo, 'WITHSCORES', 'LIMIT', 0, ${BATCH})
  for i = 1, #changes, 2 do answer(changes[i]) end
  cursor = #changes == ${2 * BATCH} and tonumber(changes[#changes]) or upTo
  call('ZREMRANGEBYRANK', 'changes', 0, -MOST_CHANGES - 1)
end
local overrides = current and {} or call('HGETALL', 'overrides')
local resets = current and {} or call('ZRANGE', 'resets', 0, -1, 'WITHSCORES')
local instances = 0
for _ in pairs(alive()) do instances = instances + 1 end

-- A new era makes every instance send again what it knows.
if isWrecked then era = math.max(now, era + 1) end
call('HSET', 'meta', 'era', era, 'latest', latest, 'ordered', ordered)
for _, name in ipairs({ 'meta', 'changes' }) do call('PEXPIRE', name, KEEP_MS) end
call('PEXPIRE', 'instances', ${LAPSE_MS})
if isUrgent then redis.call('PUBLISH', channel, latest) end

local head = { now = now, era = string.format('%d', era), cursor = cursor, ordered = ordered, latest = latest }
head.instances, head.current, head.malformed = instances, current, malformed
return { cjson.encode(head), verdicts, overrides, resets }
`;
