-- A line is the jobs that are done in order: a conversation's own, or one beside it.
--
-- errand:queue:LINE             its jobs, oldest first
-- errand:work:LINE              its ticket, who holds that, and how far the oldest job has got
-- errand:tickets:PLATFORM:LANE  a stream with an entry for each line that can be worked on
-- errand:parked:PLATFORM        lines that wait for the platform's pace, by when
-- errand:retries:PLATFORM       lines that wait for the platform to come back, by when
-- errand:busy, errand:busy:PERSON  the lines that have work
-- errand:crowd:CHAT             when a shared chat's next job may start
-- errand:seen:EVENT             marks an event as received
-- errand:rate:PERSON:MINUTE     how many messages they sent
-- errand:set-aside:PERSON       jobs that could not be done

local GROUP, MAX_SET_ASIDE = 'workers', 20
local CROWD_BURST, CROWD_GAP_MS = 20, 20
local ASIDE, DETOUR = '!aside', '!detour'

local function work(line) return 'errand:work:' .. line end
local function queue(line) return 'errand:queue:' .. line end
local function busy(person) return 'errand:busy:' .. person end
local function parked(platform) return 'errand:parked:' .. platform end
local function retries(platform) return 'errand:retries:' .. platform end

local function milliseconds()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- The oldest job's platform, whether it needs the model, and whether it is urgent.
local function head(line)
  local job = redis.call('LINDEX', queue(line), 0) or ''
  local platform, model, urgent = job:match('^{"platform":"(.-)","needs_model":(%a+),"is_urgent":(%a+)')
  return platform, model == 'true', urgent == 'true'
end

local function issue(line)
  local platform, needs_model = head(line)
  local state = redis.call('HMGET', work(line), 'platform', 'answer', 'stop')
  platform = platform or state[1]
  local lane = 'errand:tickets:' .. platform .. (needs_model and not state[2] and not state[3] and ':model' or ':quick')
  local ticket = redis.call('XADD', lane, '*', 'line', line)
  redis.call('HSET', work(line), 'ticket', ticket, 'lane', lane, 'platform', platform)
end

local function start(line, person, platform, wait)
  redis.call('HSET', work(line), 'person', person, 'platform', platform, 'since', milliseconds())
  if wait > 0 then redis.call('ZADD', parked(platform), milliseconds() + wait, line) else issue(line) end
end

-- A crowd in one chat is let in at a steady rate, so that other chats do not queue behind it.
local function crowd_wait(chat)
  if chat == '' then return 0 end
  local key, now = 'errand:crowd:' .. chat, milliseconds()
  local free_at = math.max(tonumber(redis.call('GET', key) or 0), now) + CROWD_GAP_MS
  redis.call('SET', key, free_at, 'PX', free_at - now)
  return free_at - now - CROWD_BURST * CROWD_GAP_MS
end

local function retire(lane, ticket)
  redis.call('XACK', lane, GROUP, ticket)
  redis.call('XDEL', lane, ticket)
end

local function withdraw(line)
  local state = redis.call('HMGET', work(line), 'lane', 'ticket')
  if state[2] then retire(state[1], state[2]) end
  redis.call('HDEL', work(line), 'ticket')
end

local function close(line, person)
  redis.call('DEL', work(line), queue(line))
  redis.call('SREM', 'errand:busy', line)
  redis.call('SREM', busy(person), line)
end

local function is_pending_for(consumer, line)
  local state = redis.call('HMGET', work(line), 'lane', 'ticket')
  return state[2] and redis.pcall('XPENDING', state[1], GROUP, state[2], state[2], 1, consumer)[1] ~= nil
end

-- The fence: whoever began last is the only one whose writes count.
local function holds(line, holder) return redis.call('HGET', work(line), 'holder') == holder end

local function interrupt(line)
  local state = redis.call('HMGET', work(line), 'platform', 'ticket', 'holder')
  if not state[1] then return false end
  redis.call('HSET', work(line), 'stop', 'true')
  if state[2] and not state[3] then -- Stopping needs no model, so it waits for none.
    withdraw(line)
    issue(line)
  end
  redis.call('PUBLISH', 'errand:stops', line)
  return true
end

local function line_for(entry, limits)
  local line = entry.line
  local state = redis.call('HMGET', work(line), 'platform', 'since', 'tries')
  if redis.call('EXISTS', work(line .. DETOUR)) == 1 then return line .. DETOUR end
  if not state[1] then return line end
  -- Linked accounts share a conversation, which one platform's absence must not stop.
  if state[1] ~= entry.platform and (state[3] or api.is_taken('serving:' .. state[1]) == 0) then
    return line .. DETOUR
  end
  local _, needs_model = head(line)
  local is_held_up = needs_model and milliseconds() - state[2] > limits.overtake_ms
  return entry.overtakes and is_held_up and line .. ASIDE or line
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
  if waiting == 0 and redis.call('SCARD', 'errand:busy') >= limits.lines then return 'full' end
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
    stopped = interrupt(line) or stopped
    stopped = interrupt(line .. DETOUR) or stopped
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
    redis.call('SADD', 'errand:busy', line)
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

function api.begin(line, holder, lane, ticket, consumer)
  local state = redis.call('HMGET', work(line), 'lane', 'ticket', 'holder', 'benched')
  if state[1] ~= lane or state[2] ~= ticket then retire(lane, ticket) return nil end
  if not is_pending_for(consumer, line) then return nil end
  if state[3] and state[3] ~= holder and state[4] ~= 'true' then
    redis.call('HINCRBY', work(line), 'crashes', 1) -- The last holder neither finished nor handed back.
  end
  redis.call('HSET', work(line), 'holder', holder)
  local _, needs_model = head(line)
  return {
    redis.call('HGETALL', work(line)),
    redis.call('LINDEX', queue(line), 0),
    needs_model and redis.call('LRANGE', history((line:gsub(DETOUR .. '$', ''))), 0, -1) or {},
  }
end

-- Takes pairs of line and holder.
function api.renew(consumer, held)
  local states = {}
  for i, one in ipairs(cjson.decode(held)) do
    local state = redis.call('HMGET', work(one[1]), 'holder', 'lane', 'ticket', 'stop')
    if state[1] == one[2] and is_pending_for(consumer, one[1]) then
      redis.call('XCLAIM', state[2], GROUP, consumer, 0, state[3], 'JUSTID')
      states[i] = state[4] and 'stop' or 'held'
    else
      states[i] = 'lost'
    end
  end
  return states
end

-- A terminal's job has no ticket, and passes an empty holder.
function api.save(line, holder, number, change, ...)
  if holder ~= '' then
    if not holds(line, holder) then return 0 end
    if redis.call('HGET', work(line), 'saved') == holder .. number then return 1 end
    redis.call('HSET', work(line), 'saved', holder .. number, ...)
  end
  if change ~= '' then apply(change) end
  return 1
end

function api.finish(line, holder, taken, sets_aside)
  if not holds(line, holder) then return end
  local person, platform = unpack(redis.call('HMGET', work(line), 'person', 'platform'))
  if sets_aside == '1' and person ~= '' then
    local key = 'errand:set-aside:' .. person
    redis.call('LPUSH', key, redis.call('LINDEX', queue(line), 0) or '')
    redis.call('LTRIM', key, 0, MAX_SET_ASIDE - 1)
    keep(key, 7 * 86400)
  end
  withdraw(line)
  redis.call('LTRIM', queue(line), taken, -1)
  if redis.call('EXISTS', queue(line)) == 0 then return close(line, person) end
  -- The next job goes to the back of its lane, so that no line can hog a worker.
  redis.call('DEL', work(line))
  start(line, person, platform, 0)
end

-- The ticket may have been read and not yet begun, in which case it has no holder.
function api.hand_back(line, holder, ticket, consumer)
  if redis.call('HGET', work(line), 'ticket') ~= ticket or not is_pending_for(consumer, line) then return end
  if holds(line, holder) then redis.call('HDEL', work(line), 'holder') end
  withdraw(line)
  issue(line)
end

function api.park(line, holder, wait, is_retry)
  if not holds(line, holder) then return end
  local platform = redis.call('HGET', work(line), 'platform')
  withdraw(line)
  redis.call('HDEL', work(line), 'holder')
  if is_retry == '1' then redis.call('HINCRBY', work(line), 'tries', 1) end
  redis.call('ZADD', (is_retry == '1' and retries or parked)(platform), milliseconds() + wait, line)
end

function api.wake(platform, most_parked, most_retries)
  for key, most in pairs({[parked(platform)] = most_parked, [retries(platform)] = most_retries}) do
    for _, line in ipairs(redis.call('ZRANGEBYSCORE', key, 0, milliseconds(), 'LIMIT', 0, most)) do
      redis.call('ZREM', key, line)
      if redis.call('EXISTS', work(line)) == 1 then issue(line) end
    end
  end
end

-- A job under way finds its ticket gone. The one that erases is urgent, and goes on.
function api.erase(person)
  for _, line in ipairs(redis.call('SMEMBERS', busy(person))) do
    local _, _, is_urgent = head(line)
    local platform, holder = unpack(redis.call('HMGET', work(line), 'platform', 'holder'))
    if not (is_urgent and holder) then
      withdraw(line)
      redis.call('ZREM', parked(platform or ''), line)
      redis.call('ZREM', retries(platform or ''), line)
      close(line, person)
      redis.call('PUBLISH', 'errand:stops', line)
    end
  end
  redis.call('DEL', 'errand:set-aside:' .. person)
end

function api.drop_idle_consumers(lane, idle_ms)
  for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', lane, GROUP)) do
    if consumer[4] == 0 and consumer[6] > tonumber(idle_ms) then
      redis.call('XGROUP', 'DELCONSUMER', lane, GROUP, consumer[2])
    end
  end
end
