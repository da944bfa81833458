-- errand:notes:PLATFORM        an adapter's notes, by name
-- errand:note-ages:PLATFORM    when each was written
-- errand:note-people:PLATFORM  the account that each is about, if any

local function keys(platform)
  return 'errand:notes:' .. platform, 'errand:note-ages:' .. platform, 'errand:note-people:' .. platform
end

local function drop(platform, name)
  local notes, ages, people = keys(platform)
  redis.call('HDEL', notes, name)
  redis.call('ZREM', ages, name)
  redis.call('HDEL', people, name)
end

function api.get(platform, name) return redis.call('HGET', keys(platform), name) end

function api.set(platform, name, value, account, most)
  local notes, ages, people = keys(platform)
  local time = redis.call('TIME')
  redis.call('HSET', notes, name, value)
  redis.call('ZADD', ages, time[1] + time[2] / 1e6, name)
  if account ~= '' then redis.call('HSET', people, name, account) end
  if redis.call('ZCARD', ages) > tonumber(most) then drop(platform, redis.call('ZRANGE', ages, 0, 0)[1]) end
end

function api.starting_with(platform, prefix)
  local notes, ages = keys(platform)
  local found = {}
  for _, name in ipairs(redis.call('ZREVRANGE', ages, 0, -1)) do
    if name:sub(1, #prefix) == prefix then
      table.insert(found, {name:sub(#prefix + 1), redis.call('HGET', notes, name)})
    end
  end
  return found
end

function api.about(platform, account)
  local notes, _, people = keys(platform)
  local found, all = {}, redis.call('HGETALL', people)
  for i = 1, #all, 2 do
    if all[i + 1] == account then table.insert(found, {all[i], redis.call('HGET', notes, all[i])}) end
  end
  return found
end

function api.erase(platform, account)
  for _, note in ipairs(api.about(platform, account)) do drop(platform, note[1]) end
end
