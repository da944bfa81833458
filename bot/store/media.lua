-- errand:media:PERSON/HASH  a picture, as a data URL
-- errand:media              the names, oldest first
-- errand:media-sizes        the size of each, and their total

local INDEX, SIZES = 'errand:media', 'errand:media-sizes'

local function drop(name)
  local size = redis.call('HGET', SIZES, name)
  if size then redis.call('HINCRBY', SIZES, 'total', -tonumber(size)) end
  redis.call('HDEL', SIZES, name)
  redis.call('ZREM', INDEX, name)
  redis.call('DEL', 'errand:media:' .. name)
end

function api.put(name, data, seconds, max_bytes)
  local time = redis.call('TIME')
  local now = time[1] + time[2] / 1e6
  drop(name)
  for _, expired in ipairs(redis.call('ZRANGEBYSCORE', INDEX, 0, now - seconds)) do drop(expired) end
  redis.call('SET', 'errand:media:' .. name, data, 'EX', seconds)
  redis.call('ZADD', INDEX, now, name)
  redis.call('HSET', SIZES, name, #data)
  redis.call('HINCRBY', SIZES, 'total', #data)
  while tonumber(redis.call('HGET', SIZES, 'total')) > tonumber(max_bytes) do
    drop(redis.call('ZRANGE', INDEX, 0, 0)[1])
  end
end

function api.erase(prefix)
  for _, name in ipairs(redis.call('ZRANGE', INDEX, 0, -1)) do
    if name:sub(1, #prefix) == prefix then drop(name) end
  end
end
