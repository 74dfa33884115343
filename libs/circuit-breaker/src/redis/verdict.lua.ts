import { CALLER_TIMEOUT_MS, Stance, TICK_MS } from './protocol.js';

/**
 * The part of the script that decides about one circuit. It uses `now`, `request`, `liveInstances` and `recordChange`
 * from the rest. A circuit's record is stored as JSON, with these fields:
 *
 * - `members`: each instance's last `Caller`, with the time of its report (`at`) and its proposed `deadline`.
 * - `concern`: the highest severity among the callers at the last report. A rise begins a poll.
 * - `asking`, `askedAt`: the change that began the present poll, and its time.
 * - `open`: `Verdict.open`, with the time of opening (`since`) and of each instance's last turn to probe (`turns`).
 * - `cleared`, `hasLapsed`: `Verdict.cleared` and `Verdict.hasExpired`.
 * - `resetAt`: the time of the last reset that has been applied to the record.
 */
export const VERDICT_SCRIPT = `
local POLL_MS = ${1.5 * TICK_MS}
local STALE_REPORT_MS = ${CALLER_TIMEOUT_MS + 5 * TICK_MS}
local VOTE = 2
local SEVERITY = { ${Stance.healthy} = 0, ${Stance.suspecting} = 1, ${Stance.confirming} = VOTE, ${Stance.tripped} = VOTE }

local function clearRecord(id, record)
  record.members, record.concern, record.open, record.asking, record.hasLapsed = {}, 0, nil, nil, nil
  record.cleared = recordChange(id, true)
end

-- Returns the live callers, and whether they only observe. Observers count only if there is no other caller.
local function callersOf(record)
  local enforcing, observing = {}, {}
  for instance, caller in pairs(record.members) do
    if now - caller.at > STALE_REPORT_MS then
      record.members[instance] = nil
    elseif liveInstances()[instance] then
      (caller.observeOnly and observing or enforcing)[instance] = caller
    end
  end
  if next(enforcing) or not next(observing) then return enforcing, false end
  return observing, true
end

local function countVotes(callers)
  local count = { callers = 0, votes = 0, unsure = 0, healthy = 0, tripped = 0, severity = 0, deadline = now }
  for _, caller in pairs(callers) do
    count.callers = count.callers + 1
    local severity = SEVERITY[caller.abstains and '${Stance.suspecting}' or caller.stance]
    count.severity = math.max(count.severity, severity)
    if severity == VOTE then
      count.votes, count.deadline = count.votes + 1, math.max(count.deadline, caller.deadline)
      count.votedAt = math.min(count.votedAt or now, caller.votedAt or 0)
    end
    if caller.stance == '${Stance.tripped}' then count.tripped = count.tripped + 1 end
    if caller.stance == '${Stance.healthy}' then count.healthy = count.healthy + 1 end
    if caller.isUnsure then count.unsure = count.unsure + 1 end
  end
  return count
end

-- Ends the poll if every instance has answered or its time is up. Returns how many instances have never reported and
-- have yet to answer. Each of them counts as a healthy caller, so that faulty ones cannot win by reporting first.
local function advancePoll(record, callers)
  local unanswered, unknown = 0, 0
  if record.asking and now - record.askedAt < POLL_MS then
    for instance, answered in pairs(liveInstances()) do
      if answered < record.asking then
        unanswered = unanswered + 1
        if not callers[instance] then unknown = unknown + 1 end
      end
    end
  end
  if unanswered == 0 then record.asking = nil end
  return unknown
end

local function quorumOf(callerCount)
  local instances, share = request.quorum.instances, request.quorum.share
  return instances or math.max(2, share and math.ceil(share * callerCount - 1e-9) or math.floor(callerCount / 2) + 1)
end

local function startRound(id, open, deadline)
  open.round, open.deadline, open.lease = recordChange(id, true), deadline, nil
end

-- Instances with traffic take turns to probe, so a faulty one cannot keep the fleet open. An instance with few calls
-- would leave the lease unused until its next one, so its turn comes less often.
local function assignLease(id, open, callers)
  local nextHolder, earliestTurn, candidates = nil, nil, 0
  for instance, caller in pairs(callers) do
    if caller.gapMs then
      local turn = (open.turns[instance] or open.since - ${TICK_MS}) + 4 * caller.gapMs
      if not nextHolder or turn < earliestTurn then nextHolder, earliestTurn = instance, turn end
      candidates = candidates + 1
    end
  end
  local holder = callers[open.lease]
  local isProbing = holder and holder.isProbing
  local hasChanged = (candidates > 1 and not open.isWanted) or isProbing ~= open.isProbing
  open.isWanted, open.isProbing = candidates > 1, isProbing
  if not (holder and holder.gapMs) then
    -- If there is no candidate, the reporting instance takes the lease, so that it need not refuse its next call.
    local reporter = callers[request.instance]
    if reporter and not nextHolder then nextHolder, reporter.gapMs = request.instance, 0 end
    open.lease, hasChanged = nextHolder, hasChanged or nextHolder ~= nil
    if nextHolder then open.turns[nextHolder] = math.max(now, open.deadline) end
  end
  if hasChanged then recordChange(id, true) end
end

local function applyReport(id, record, report)
  local open, probe, caller = record.open, report.probe, report.caller
  if open and probe and probe.round == open.round then
    if probe.passed then return clearRecord(id, record) end
    open.failedProbes, open.turns[request.instance] = open.failedProbes + 1, now
    startRound(id, open, now + math.ceil(report.openForMs))
  end
  if caller then caller.at, caller.deadline = now, report.openForMs and now + math.ceil(report.openForMs) end
  record.members[request.instance] = caller
end

local function pooledCountsOf(callers)
  local pooled = {}
  for _, caller in pairs(callers) do pooled[#pooled + 1] = caller.counts end
  return pooled[1] and pooled
end

-- Updates the record with the report, if there is one, and returns the verdict.
local function decide(id, record, report)
  if report and report.cleared >= record.cleared then applyReport(id, record, report) end
  local callers, observeOnly = callersOf(record)
  -- What observers decided ends when an instance that enforces its circuit begins to call.
  if report and record.open and record.open.observeOnly and next(callers) and not observeOnly then
    clearRecord(id, record)
    callers = {}
  end
  local count = countVotes(callers)
  if report and not record.open then
    if count.severity > record.concern then
      record.asking, record.askedAt = recordChange(id, count.severity == VOTE), now
    end
    record.concern = count.severity
    local unknown = advancePoll(record, callers)
    local quorum = quorumOf(count.callers + unknown)
    -- Errors that nobody recognises may be one caller's bad input, so they count only while no instance's calls succeed.
    local votes = count.votes - (count.healthy + unknown > 0 and count.unsure or 0)
    if votes >= quorum then
      record.asking = nil
      record.open = { since = now, failedProbes = 0, votes = votes, quorum = quorum, turns = {} }
      record.open.observeOnly, record.open.votedAt = observeOnly or nil, count.votedAt
      startRound(id, record.open, count.deadline)
    end
  end
  if report and record.open then assignLease(id, record.open, callers) end

  local reportsTrouble = report and report.caller and SEVERITY[report.caller.stance] > 0
  return {
    id = id,
    cleared = record.cleared,
    hasExpired = record.hasLapsed,
    callers = count.callers,
    tripped = count.tripped,
    isTroubled = count.severity > 0,
    poll = record.asking,
    pooledCounts = reportsTrouble and not record.open and not record.asking and pooledCountsOf(callers) or nil,
    open = record.open,
  }
end
`;
