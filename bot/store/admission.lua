-- Lets jobs into the lines of inbox.lua.
--
-- errand:crowd:CHAT             when a shared chat's next job may start
-- errand:seen:EVENT             marks an event as received
-- errand:rate:PERSON:MINUTE     how many messages they sent

local CROWD_BURST, CROWD_GAP_MS = 20, 20

-- A crowd in one chat is let in at a steady rate, so that other chats do not queue behind it.
local function crowd_wait(chat)
  if chat == '' then return 0 end
  local key, now = 'errand:crowd:' .. chat, milliseconds()
  local free_at = math.max(tonumber(redis.call('GET', key) or 0), now) + CROWD_GAP_MS
  redis.call('SET', key, free_at, 'PX', free_at - now)
  return free_at - now - CROWD_BURST * CROWD_GAP_MS
end

local function is_held_up(line, limits)
  local _, needs_model = head(line)
  return needs_model and milliseconds() - redis.call('HGET', work(line), 'since') > limits.overtake_ms
end

local function interrupt(line, entry, limits)
  local state = redis.call('HMGET', work(line), 'platform', 'ticket', 'holder')
  if not state[1] then return false end
  if entry.is_urgent and is_held_up(line, limits) then -- Or it would wait for each of them in turn.
    redis.call('HSET', work(line), 'stop_next', redis.call('LLEN', queue(line)) - 1)
  end
  redis.call('HSET', work(line), 'stop', 'true')
  if state[2] and not state[3] then -- Stopping needs no model, so it waits for none.
    withdraw(line)
    issue(line)
  end
  announce_stop(line)
  return true
end

local function line_for(entry, limits)
  local line = entry.line
  local state = redis.call('HMGET', work(line), 'platform', 'tries')
  if redis.call('EXISTS', work(line .. DETOUR)) == 1 then return line .. DETOUR end
  if not state[1] then return line end
  -- Linked accounts share a conversation, which one platform's absence must not stop.
  if state[1] ~= entry.platform and (state[2] or api.is_taken('serving:' .. state[1]) == 0) then
    return line .. DETOUR
  end
  return entry.overtakes and is_held_up(line, limits) and line .. ASIDE or line
end

local function refusal(entry, line, limits)
  local waiting = redis.call('LLEN', queue(line))
  if entry.is_urgent then return waiting >= 2 * limits.queue and 'full' end
  if entry.rate > 0 then
    local counter = 'errand:rate:' .. entry.rate_key
    local count = redis.call('INCR', counter)
    if count == 1 then redis.call('EXPIRE', counter, limits.rate_memory) end
    if count > entry.rate then return 'too_fast' end
  end
  if waiting >= limits.queue then return 'full' end
  if waiting == 0 and redis.call('SCARD', ALL_BUSY) >= limits.lines then return 'full' end
  -- Topics and threads would otherwise let one person occupy every worker.
  if entry.most_busy > 0 then
    local others = redis.call('SCARD', busy(entry.person)) - math.min(waiting, 1)
    return others >= entry.most_busy and 'full'
  end
end

local function admit(entry, limits)
  local seen = 'errand:seen:' .. entry.event
  if not redis.call('SET', seen, 1, 'NX', 'EX', limits.memory) then return 'repeat' end
  local stopped = false
  for _, line in ipairs(entry.interrupts) do
    stopped = interrupt(line, entry, limits) or stopped
    stopped = interrupt(line .. DETOUR, entry, limits) or stopped
  end
  if entry.job == '' then return stopped and 'stopped' or 'dropped' end
  local line = line_for(entry, limits)
  local refused = refusal(entry, line, limits)
  if refused then
    if entry.comes_again then redis.call('DEL', seen) end
    return refused
  end
  redis.call('RPUSH', queue(line), entry.job)
  if redis.call('EXISTS', work(line)) == 0 then
    redis.call('SADD', ALL_BUSY, line)
    if entry.person ~= '' then redis.call('SADD', busy(entry.person), line) end
    start(line, entry.person, entry.platform, crowd_wait(entry.shared_chat))
  end
  return 'queued'
end

function api.put(entries, limits)
  local verdicts = {}
  limits = cjson.decode(limits)
  for i, entry in ipairs(cjson.decode(entries)) do
    local went_well, verdict = pcall(admit, entry, limits)
    -- Only a damaged record is one entry's trouble. A full Redis is everyone's, and passes.
    if not went_well and not tostring(type(verdict) == 'table' and verdict.err or verdict):find('WRONGTYPE') then
      error(verdict, 0)
    end
    verdicts[i] = went_well and verdict or 'failed'
  end
  return verdicts
end
