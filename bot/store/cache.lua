-- errand:cache:NAME  a value, with its own lifetime
-- errand:cached      the names by time of expiry, so that their number can be capped

function api.put(name, value, seconds, most)
  local now = tonumber(redis.call('TIME')[1])
  redis.call('SET', 'errand:cache:' .. name, value, 'EX', seconds)
  redis.call('ZADD', 'errand:cached', now + seconds, name)
  redis.call('ZREMRANGEBYSCORE', 'errand:cached', 0, now)
  if redis.call('ZCARD', 'errand:cached') > tonumber(most) then
    redis.call('DEL', 'errand:cache:' .. redis.call('ZPOPMIN', 'errand:cached')[1])
  end
end
