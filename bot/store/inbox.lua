-- A line is the jobs that are done in order: a conversation's own, or one beside it.
--
-- errand:queue:LINE             its jobs, oldest first
-- errand:work:LINE              its ticket, who holds that, and how far the oldest job has got
-- errand:tickets:PLATFORM:LANE  a stream with an entry for each line that can be worked on
-- errand:parked:PLATFORM        lines that wait for the platform's pace, by when
-- errand:retries:PLATFORM       lines that wait for the platform to come back, by when
-- errand:busy, errand:busy:PERSON  the lines that have work
-- errand:set-aside:PERSON       jobs that could not be done

local GROUP, MAX_SET_ASIDE = 'workers', 20
local ASIDE, DETOUR = '!aside', '!detour'

local function work(line) return 'errand:work:' .. line end
local function queue(line) return 'errand:queue:' .. line end
local ALL_BUSY = 'errand:busy'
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
  redis.call('SREM', ALL_BUSY, line)
  redis.call('SREM', busy(person), line)
end

local function announce_stop(line) redis.call('PUBLISH', 'errand:stops', line) end

local function is_pending_for(consumer, line)
  local state = redis.call('HMGET', work(line), 'lane', 'ticket')
  return state[2] and redis.pcall('XPENDING', state[1], GROUP, state[2], state[2], 1, consumer)[1] ~= nil
end

-- The fence: whoever began last is the only one whose writes count.
local function holds(line, holder) return redis.call('HGET', work(line), 'holder') == holder end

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
  local person, platform, stop_next = unpack(redis.call('HMGET', work(line), 'person', 'platform', 'stop_next'))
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
  stop_next = (stop_next or 0) - taken
  if stop_next >= 0 then redis.call('HSET', work(line), 'stop', 'true', 'stop_next', stop_next) end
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

-- The job that erases is urgent, and goes on.
local function lines_to_erase(person)
  local lines = {}
  for _, line in ipairs(redis.call('SMEMBERS', busy(person))) do
    local _, _, is_urgent = head(line)
    if not (is_urgent and redis.call('HGET', work(line), 'holder')) then table.insert(lines, line) end
  end
  return lines
end

function api.unfinished(person)
  local found = {}
  for i, line in ipairs(lines_to_erase(person)) do
    found[i] = {redis.call('HGET', work(line), 'sent'), redis.call('LRANGE', queue(line), 0, -1)}
  end
  return found
end

-- A job under way finds its ticket gone.
function api.erase(person)
  for _, line in ipairs(lines_to_erase(person)) do
    local platform = redis.call('HGET', work(line), 'platform') or ''
    withdraw(line)
    redis.call('ZREM', parked(platform), line)
    redis.call('ZREM', retries(platform), line)
    close(line, person)
    announce_stop(line)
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
