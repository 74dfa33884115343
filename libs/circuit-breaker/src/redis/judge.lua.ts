import { CALLING_MS, TICK_MS } from './protocol.js';

/** The part of the script that decides about one circuit. It uses `now`, `request`, `alive` and `announce`. */
export const JUDGE = `
local ROLL_CALL_MS = ${1.5 * TICK_MS}
local STALE_MS = ${CALLING_MS + 5 * TICK_MS}
local CONCERN = { well = 0, suffers = 1, agrees = 2, open = 2 }

local function clear(id, record)
  record.members, record.concern, record.open, record.asking, record.hasLapsed = {}, 0, nil, nil, nil
  record.cleared = announce(id, true)
end

-- Instances that only observe have a say only among themselves. Also returns whether the callers are such.
local function callersOf(record)
  local enforcing, observing = {}, {}
  for instance, member in pairs(record.members) do
    if now - member.at > STALE_MS then
      record.members[instance] = nil
    elseif alive()[instance] then
      (member.observeOnly and observing or enforcing)[instance] = member
    end
  end
  if next(enforcing) or not next(observing) then return enforcing, false end
  return observing, true
end

local function countVotes(callers)
  local count = { callers = 0, votes = 0, tripped = 0, concern = 0, deadline = now }
  for _, member in pairs(callers) do
    count.callers = count.callers + 1
    count.concern = math.max(count.concern, CONCERN[member.stance])
    if CONCERN[member.stance] == 2 then
      count.votes, count.deadline = count.votes + 1, math.max(count.deadline, member.deadline)
    end
    if member.stance == 'open' then count.tripped = count.tripped + 1 end
  end
  return count
end

-- Healthy instances may not have spoken yet. Until they answer, each counts as a caller that sees nothing wrong.
local function countSilent(record, callers)
  local silent, unknown = 0, 0
  if record.asking and now - record.askedAt < ROLL_CALL_MS then
    for instance, answered in pairs(alive()) do
      if answered < record.asking then
        silent = silent + 1
        if not callers[instance] then unknown = unknown + 1 end
      end
    end
  end
  if silent == 0 then record.asking = nil end
  return unknown
end

local function quorumOf(callers)
  local instances, share = request.quorum.instances, request.quorum.share
  return instances or math.max(2, share and math.ceil(share * callers - 1e-9) or math.floor(callers / 2) + 1)
end

local function startRound(id, open, deadline)
  open.round, open.deadline, open.lease = announce(id, true), deadline, nil
end

-- Instances with traffic take turns, so a sick one cannot keep the fleet open. A quiet one would sit on the lease
-- until its next call, so its turn comes less often.
local function passLease(id, open, callers)
  local heir, soonest, inLine = nil, nil, 0
  for instance, member in pairs(callers) do
    if member.gapMs then
      local turn = (open.turns[instance] or open.since - ${TICK_MS}) + 4 * member.gapMs
      if not heir or turn < soonest then heir, soonest = instance, turn end
      inLine = inLine + 1
    end
  end
  local isNews = inLine > 1 and not open.isWanted
  open.isWanted = inLine > 1
  if not (callers[open.lease] and callers[open.lease].gapMs) then
    -- With nobody in line the reporter takes it, or the next call anywhere would be refused for want of a prober.
    local reporter = callers[request.instance]
    if reporter and not heir then heir, reporter.gapMs = request.instance, 0 end
    open.lease, isNews = heir, heir ~= nil
    if heir then open.turns[heir] = math.max(now, open.deadline) end
  end
  if isNews then announce(id, true) end
end

local function hear(id, record, report)
  local open, probe, member = record.open, report.probe, report.member
  if open and probe and probe.round == open.round then
    if probe.passed then return clear(id, record) end
    open.failedProbes, open.turns[request.instance] = open.failedProbes + 1, now
    startRound(id, open, now + math.ceil(report.waitMs))
  end
  if member then member.at, member.deadline = now, report.waitMs and now + math.ceil(report.waitMs) end
  record.members[request.instance] = member
end

local function judge(id, record, report)
  if report and report.cleared >= record.cleared then hear(id, record, report) end
  local callers, observeOnly = callersOf(record)
  if report and record.open and record.open.observeOnly and next(callers) and not observeOnly then
    clear(id, record)
    callers = {}
  end
  local count = countVotes(callers)
  if report and not record.open then
    if count.concern > record.concern then record.asking, record.askedAt = announce(id, count.concern == 2), now end
    record.concern = count.concern
    local quorum = quorumOf(count.callers + countSilent(record, callers))
    if count.votes >= quorum then
      record.asking = nil
      record.open = { since = now, failedProbes = 0, votes = count.votes, quorum = quorum, turns = {} }
      record.open.observeOnly = observeOnly or nil
      startRound(id, record.open, count.deadline)
    end
  end
  if report and record.open then passLease(id, record.open, callers) end

  local verdict = { id = id, cleared = record.cleared, callers = count.callers, tripped = count.tripped }
  verdict.troubled, verdict.asking, verdict.open = count.concern > 0, record.asking, record.open
  verdict.hasLapsed = record.hasLapsed
  if report and report.member and report.member.stance ~= 'well' and not record.open and not record.asking then
    for _, member in pairs(callers) do
      if member.counts then
        verdict.pool = verdict.pool or {}
        table.insert(verdict.pool, member.counts)
      end
    end
  end
  return verdict
end
`;
