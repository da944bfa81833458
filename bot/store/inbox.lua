-- errand:tickets       a stream with one entry for each conversation that has work
-- errand:queue:CONV    its messages, oldest first
-- errand:work:CONV     its ticket, who holds that, and how far the oldest message has got
-- errand:history:CONV  its turns, oldest first
-- errand:places:PERSON a person's conversations, by last use
-- errand:seen:EVENT    marks an event as received

local TICKETS, GROUP = 'errand:tickets', 'workers'
local MAX_TURNS, MAX_PLACES, MAX_SET_ASIDE = 5000, 10000, 20

local function now() return tonumber(redis.call('TIME')[1]) end
local function work(conversation) return 'errand:work:' .. conversation end
local function queue(conversation) return 'errand:queue:' .. conversation end
local function history(conversation) return 'errand:history:' .. conversation end

local function issue(conversation)
  local ticket = redis.call('XADD', TICKETS, '*', 'conversation', conversation)
  redis.call('HSET', work(conversation), 'ticket', ticket)
end

local function retire(ticket)
  redis.call('XACK', TICKETS, GROUP, ticket)
  redis.call('XDEL', TICKETS, ticket)
end

local function is_pending_for(consumer, ticket)
  local found = redis.pcall('XPENDING', TICKETS, GROUP, ticket, ticket, 1, consumer)
  return found[1] ~= nil
end

-- The fence: whoever began last is the only one whose writes count.
local function holds(conversation, holder)
  return redis.call('HGET', work(conversation), 'holder') == holder
end

local function keep(key, seconds)
  if seconds > 0 then redis.call('EXPIRE', key, seconds) else redis.call('PERSIST', key) end
end

local function note_place(person, conversation, retention)
  local places = 'errand:places:' .. person
  if redis.call('ZADD', places, now(), conversation) == 1 then
    if retention > 0 then redis.call('ZREMRANGEBYSCORE', places, 0, now() - retention) end
    if redis.call('ZCARD', places) > MAX_PLACES then
      redis.call('DEL', history(redis.call('ZPOPMIN', places)[1]))
    end
  end
  keep(places, retention)
end

local function interrupt(conversations)
  local found = false
  for _, conversation in ipairs(conversations) do
    if redis.call('EXISTS', work(conversation)) == 1 then
      redis.call('HSET', work(conversation), 'stop', 1)
      redis.call('PUBLISH', 'errand:interrupts', conversation)
      found = true
    end
  end
  return found
end

-- Topics and threads would otherwise let one person occupy every worker.
local function has_too_many_at_work(person, most)
  local latest, busy = redis.call('ZREVRANGE', 'errand:places:' .. person, 0, 10 * most), 0
  if #latest < most then return false end
  for _, conversation in ipairs(latest) do busy = busy + redis.call('EXISTS', work(conversation)) end
  return busy >= most
end

local function admit(entry, limits)
  if not redis.call('SET', 'errand:seen:' .. entry.event, 1, 'NX', 'EX', limits.memory) then
    return 'repeat'
  end
  local stopped = interrupt(entry.interrupts)
  if entry.body == '' then return stopped and 'stopped' or 'dropped' end
  if entry.rate > 0 then
    local counter = 'errand:rate:' .. entry.rate_key
    local count = redis.call('INCR', counter)
    if count == 1 then redis.call('EXPIRE', counter, limits.rate_memory) end
    if count > entry.rate then return 'too_fast' end
  end
  local waiting = redis.call('LLEN', queue(entry.conversation))
  if waiting >= limits.queue then return 'full' end
  if waiting == 0 and redis.call('XLEN', TICKETS) >= limits.tickets then return 'full' end
  if waiting == 0 and entry.rate > 0 and has_too_many_at_work(entry.person, limits.at_work) then
    return 'full'
  end
  redis.call('RPUSH', queue(entry.conversation), entry.body)
  if waiting == 0 then issue(entry.conversation) end
  note_place(entry.person, entry.conversation, limits.retention)
  return 'queued'
end

function api.put(entries, limits)
  local verdicts = {}
  limits = cjson.decode(limits)
  for i, entry in ipairs(cjson.decode(entries)) do verdicts[i] = admit(entry, limits) end
  return verdicts
end

function api.begin(conversation, holder, ticket, consumer)
  local key = work(conversation)
  local state = redis.call('HMGET', key, 'ticket', 'holder', 'alone')
  if state[1] ~= ticket then retire(ticket) return nil end
  if not is_pending_for(consumer, ticket) then return nil end
  if state[2] and state[2] ~= holder then -- The last holder neither finished nor handed back.
    redis.call('HINCRBY', key, state[3] and 'strikes' or 'crashes', 1)
    redis.call('HDEL', key, 'alone')
  end
  redis.call('HSET', key, 'holder', holder)
  return {
    redis.call('HGETALL', key),
    redis.call('LINDEX', queue(conversation), 0),
    redis.call('LRANGE', history(conversation), 0, -1),
  }
end

-- Takes triples of conversation, holder and ticket.
function api.renew(consumer, held)
  local states = {}
  for i, one in ipairs(cjson.decode(held)) do
    if holds(one[1], one[2]) and is_pending_for(consumer, one[3]) then
      redis.call('XCLAIM', TICKETS, GROUP, consumer, 0, one[3], 'JUSTID')
      states[i] = redis.call('HEXISTS', work(one[1]), 'stop') == 1 and 'stop' or 'held'
    else
      states[i] = 'lost'
    end
  end
  return states
end

local function write_history(conversation, change)
  local key = history(conversation)
  for _, cleared in ipairs(change.clear) do
    redis.call('DEL', history(cleared), 'errand:approval:' .. cleared)
  end
  if change.turn == '' then return end
  local last = redis.call('LINDEX', key, -1)
  -- A turn's JSON starts with its id, so there is no need to decode it.
  if change.replaces ~= '' and last and last:sub(1, #change.replaces) == change.replaces then
    redis.call('RPOP', key)
  end
  if redis.call('RPUSH', key, change.turn) > MAX_TURNS then redis.call('LPOP', key) end
  keep(key, change.retention)
  note_place(change.person, conversation, change.retention)
end

-- A terminal's turn has no ticket, and passes an empty holder.
function api.save(conversation, holder, number, change, ...)
  if holder ~= '' then
    if not holds(conversation, holder) then return 0 end
    if redis.call('HGET', work(conversation), 'saved') == holder .. number then return 1 end
    redis.call('HSET', work(conversation), 'saved', holder .. number, ...)
  end
  change = cjson.decode(change)
  if change.history then write_history(conversation, change.history) end
  if change.approval == '' then
    redis.call('DEL', 'errand:approval:' .. conversation)
  elseif change.approval then
    redis.call('SET', 'errand:approval:' .. conversation, change.approval, 'EX', change.approval_seconds)
  end
  return 1
end

-- With a person's id, the message is set aside under it and not just dropped.
function api.finish(conversation, holder, ticket, taken, person)
  if not holds(conversation, holder) then return end
  if person ~= '' then
    local key = 'errand:set-aside:' .. person
    redis.call('LPUSH', key, redis.call('LINDEX', queue(conversation), 0))
    redis.call('LTRIM', key, 0, MAX_SET_ASIDE - 1)
    keep(key, 7 * 86400)
  end
  retire(ticket)
  redis.call('DEL', work(conversation))
  redis.call('LTRIM', queue(conversation), taken, -1)
  -- The next message goes to the back of the line, so that no conversation can hog a worker.
  if redis.call('EXISTS', queue(conversation)) == 1 then issue(conversation) end
end

-- The ticket may have been read and not yet begun, in which case it has no holder.
function api.hand_back(conversation, holder, ticket, consumer)
  if redis.call('HGET', work(conversation), 'ticket') ~= ticket then return end
  if not is_pending_for(consumer, ticket) then return end
  if holds(conversation, holder) then redis.call('HDEL', work(conversation), 'holder', 'alone') end
  retire(ticket)
  issue(conversation)
end

-- Drops a conversation with all that waits in it. A turn under way finds its ticket gone.
function api.erase(conversation)
  local ticket = redis.call('HGET', work(conversation), 'ticket')
  if ticket then retire(ticket) end
  redis.call('DEL', work(conversation), queue(conversation))
  redis.call('PUBLISH', 'errand:interrupts', conversation)
end

-- Replaces the oldest turns, unless they have changed since they were read.
function api.compact(conversation, old, new)
  local key = history(conversation)
  old, new = cjson.decode(old), cjson.decode(new)
  local present = redis.call('LRANGE', key, 0, #old)
  if #present <= #old then return 0 end -- One turn must stay, or the key would lose its expiry.
  for i = 1, #old do
    if present[i] ~= old[i] then return 0 end
  end
  redis.call('LTRIM', key, #old, -1)
  for i = #new, 1, -1 do redis.call('LPUSH', key, new[i]) end
  return 1
end

function api.drop_idle_consumers(idle_ms)
  for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', TICKETS, GROUP)) do
    if consumer[4] == 0 and consumer[6] > tonumber(idle_ms) then
      redis.call('XGROUP', 'DELCONSUMER', TICKETS, GROUP, consumer[2])
    end
  end
end
