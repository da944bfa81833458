-- errand:reminders:ACCOUNT  an account's reminders, by id
-- errand:zone-wanted:PERSON  a /remind that waits for the person's time zone
-- errand:due                "ACCOUNT ID" for each one that is not paused, by when it is due

-- Writes only if the reminder is still as the caller read it, so a cancelled one stays cancelled.
-- An empty value stands for none; an empty due time for paused.
function api.swap(account, id, old, new, due, most)
  local key, member = 'errand:reminders:' .. account, account .. ' ' .. id
  local present = redis.call('HGET', key, id) or ''
  if present ~= old then return old == '' and 1 or 0 end
  if old == '' and redis.call('HLEN', key) >= tonumber(most) then return 0 end
  if new == '' then redis.call('HDEL', key, id) else redis.call('HSET', key, id, new) end
  if due == '' then redis.call('ZREM', 'errand:due', member) else redis.call('ZADD', 'errand:due', due, member) end
  return 1
end

function api.due(now, most)
  local found = {}
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', 'errand:due', 0, now, 'LIMIT', 0, most)) do
    local account, id = member:match('(.*) (.*)')
    local reminder = redis.call('HGET', 'errand:reminders:' .. account, id)
    if reminder then table.insert(found, reminder) else redis.call('ZREM', 'errand:due', member) end
  end
  return found
end
