-- errand:history:CONV   a conversation's turns, oldest first
-- errand:approval:CONV  its turn that waits for approval
-- errand:places:PERSON  a person's conversations, by last use

local MAX_TURNS, MAX_PLACES = 5000, 10000

local function history(conversation) return 'errand:history:' .. conversation end
local function approval(conversation) return 'errand:approval:' .. conversation end
local function places(person) return 'errand:places:' .. person end

local function keep(key, seconds)
  if seconds > 0 then redis.call('EXPIRE', key, seconds) else redis.call('PERSIST', key) end
end

local function clear(conversation) redis.call('DEL', history(conversation), approval(conversation)) end

local function note_place(person, conversation, retention)
  local key, now = places(person), tonumber(redis.call('TIME')[1])
  if redis.call('ZADD', key, now, conversation) == 1 then
    if retention > 0 then
      for _, idle in ipairs(redis.call('ZRANGEBYSCORE', key, 0, now - retention)) do
        clear(idle) -- It may have been written under a longer retention.
        redis.call('ZREM', key, idle)
      end
    end
    if redis.call('ZCARD', key) > MAX_PLACES then clear(redis.call('ZPOPMIN', key)[1]) end
  end
  -- The list must outlive every history in it, or /forget would miss that one.
  if retention == 0 or redis.call('ZCARD', key) == 1 then keep(key, retention)
  else redis.call('EXPIRE', key, retention, 'GT') end
end

local function append(change)
  local key = history(change.conversation)
  local last = change.replaces ~= '' and redis.call('LINDEX', key, -1)
  -- A turn's JSON starts with its id, so there is no need to decode it.
  if last and last:sub(1, #change.replaces) == change.replaces then redis.call('RPOP', key) end
  if redis.call('RPUSH', key, change.turn) > MAX_TURNS then redis.call('LPOP', key) end
  keep(key, change.retention)
  note_place(change.person, change.conversation, change.retention)
end

local function apply(change)
  change = cjson.decode(change)
  if change.clear then clear(change.conversation) end
  if change.turn ~= '' then append(change) end
  if change.approval == '' then
    redis.call('DEL', approval(change.conversation))
  elseif change.approval ~= cjson.null then
    redis.call('SET', approval(change.conversation), change.approval, 'EX', change.approval_seconds)
  end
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

function api.erase_histories(person)
  for _, conversation in ipairs(redis.call('ZRANGE', places(person), 0, -1)) do clear(conversation) end
  redis.call('DEL', places(person))
end
