-- errand:throttle:NAME  how often something has happened in the present period

function api.throttle(name, most, seconds)
  local key = 'errand:throttle:' .. name
  local count = redis.call('INCR', key)
  if count == 1 then redis.call('EXPIRE', key, seconds) end
  return count <= tonumber(most) and 1 or 0
end

function api.reset(name) return redis.call('DEL', 'errand:throttle:' .. name) end
