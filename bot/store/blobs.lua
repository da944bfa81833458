-- errand:SHELF:PERSON/HASH  a file's bytes
-- errand:SHELF              the names, oldest first
-- errand:SHELF-sizes        the size of each, and their total

local function index(shelf) return 'errand:' .. shelf end
local function sizes(shelf) return 'errand:' .. shelf .. '-sizes' end
local function blob(shelf, name) return 'errand:' .. shelf .. ':' .. name end

function api.drop(shelf, name)
  local size = redis.call('HGET', sizes(shelf), name)
  if size then redis.call('HINCRBY', sizes(shelf), 'total', 0 - size) end
  redis.call('HDEL', sizes(shelf), name)
  redis.call('ZREM', index(shelf), name)
  redis.call('DEL', blob(shelf, name))
  if redis.call('EXISTS', index(shelf)) == 0 then redis.call('DEL', sizes(shelf)) end
end

function api.drop_expired(shelf, seconds)
  local before = redis.call('TIME')[1] - seconds
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', index(shelf), 0, before)) do api.drop(shelf, name) end
end

function api.make_room(shelf, name, size, max_bytes)
  local time = redis.call('TIME')
  redis.call('ZADD', index(shelf), time[1] + time[2] / 1e6, name)
  if redis.call('HSETNX', sizes(shelf), name, size) == 1 then redis.call('HINCRBY', sizes(shelf), 'total', size) end
  while tonumber(redis.call('HGET', sizes(shelf), 'total') or 0) > tonumber(max_bytes) do
    api.drop(shelf, redis.call('ZRANGE', index(shelf), 0, 0)[1])
  end
end

function api.write(shelf, name, at, piece, seconds)
  if not redis.call('ZSCORE', index(shelf), name) then return end -- It has been erased meanwhile.
  redis.call('SET', blob(shelf, name), '', 'NX')
  redis.call('SETRANGE', blob(shelf, name), at, piece)
  redis.call('EXPIRE', blob(shelf, name), seconds)
end

function api.erase(shelf, prefix)
  for _, name in ipairs(redis.call('ZRANGE', index(shelf), 0, -1)) do
    if name:sub(1, #prefix) == prefix then api.drop(shelf, name) end
  end
end
