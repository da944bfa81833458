-- errand:cache:NAME  a value, with its own lifetime
-- errand:cached      the names by time of expiry, so that their number can be capped
-- errand:cached-for:PERSON  those that were fetched for one person, as a result may quote their words

function api.put(name, value, seconds, most, person)
  local now = tonumber(redis.call('TIME')[1])
  redis.call('SET', 'errand:cache:' .. name, value, 'EX', seconds)
  redis.call('ZADD', 'errand:cached', now + seconds, name)
  redis.call('ZREMRANGEBYSCORE', 'errand:cached', 0, now)
  local theirs = 'errand:cached-for:' .. person
  redis.call('ZADD', theirs, now + seconds, name)
  redis.call('ZREMRANGEBYSCORE', theirs, 0, now)
  redis.call('ZREMRANGEBYRANK', theirs, 0, -most - 1)
  if redis.call('TTL', theirs) < tonumber(seconds) then redis.call('EXPIRE', theirs, seconds) end
  if redis.call('ZCARD', 'errand:cached') > tonumber(most) then
    redis.call('DEL', 'errand:cache:' .. redis.call('ZPOPMIN', 'errand:cached')[1])
  end
end

function api.erase(person)
  for _, name in ipairs(redis.call('ZRANGE', 'errand:cached-for:' .. person, 0, -1)) do
    redis.call('DEL', 'errand:cache:' .. name)
    redis.call('ZREM', 'errand:cached', name)
  end
  redis.call('DEL', 'errand:cached-for:' .. person)
end
