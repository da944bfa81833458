-- errand:reminders:ACCOUNT   an account's reminders, by id
-- errand:due:PLATFORM        "ACCOUNT ID" for each one that is not paused, by when to look at it
-- errand:zone-wanted:PERSON  a /remind that waits for the person's time zone

local function due(account) return 'errand:due:' .. account:match('[^:]*') end

-- Writes only if the reminder is still as the caller read it, so a cancelled one stays cancelled.
-- An empty value stands for none; an empty time for paused.
function api.swap(account, id, old, new, time, most)
  local key, member = 'errand:reminders:' .. account, account .. ' ' .. id
  local present = redis.call('HGET', key, id) or ''
  if present ~= old then return old == '' and 1 or 0 end
  if old == '' and redis.call('HLEN', key) >= tonumber(most) then return 0 end
  if new == '' then redis.call('HDEL', key, id) else redis.call('HSET', key, id, new) end
  if time == '' then redis.call('ZREM', due(account), member) else redis.call('ZADD', due(account), time, member) end
  return 1
end

-- Each is offered again after `seconds`, so one that cannot fire yet stands in no other's way.
function api.claim_due(platform, now, most, seconds)
  local found, index = {}, due(platform)
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', index, 0, now, 'LIMIT', 0, most)) do
    local account, id = member:match('(.*) (.*)')
    local reminder = redis.pcall('HGET', 'errand:reminders:' .. (account or ''), id or '')
    if type(reminder) == 'string' then
      table.insert(found, reminder)
      redis.call('ZADD', index, now + seconds, member)
    else
      redis.call('ZREM', index, member)
    end
  end
  return found
end
