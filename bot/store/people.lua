-- errand:grants         "owner", "allow" or "deny", by account, group, server or role
-- errand:owners         the owner's account, by platform
-- errand:links          for each linked account, its partner and what the two share
-- errand:person:PERSON  preferences and memories
-- errand:code:CODE      a link code, and who asked for it

local function link_of(account)
  local link = redis.call('HGET', 'errand:links', account)
  return link, link and cjson.decode(link)
end

function api.look_up(day, account, ...)
  local encoded, link = link_of(account)
  local grants = redis.call('HMGET', 'errand:grants', account, link and link.partner or '', ...)
  local fields = redis.call('HGETALL', 'errand:person:' .. (link and link.person or account))
  return {encoded, grants, fields, redis.call('HMGET', 'errand:usage:' .. day, account, 'non-admins')}
end

-- A new owner replaces the one on the same platform, whose account may have been lost.
function api.claim(account, code)
  if redis.call('GET', 'errand:claim') ~= code then return 0 end
  redis.call('DEL', 'errand:claim')
  local former = redis.call('HGET', 'errand:owners', account:match('[^:]+'))
  if former then redis.call('HDEL', 'errand:grants', former) end
  redis.call('HSET', 'errand:owners', account:match('[^:]+'), account)
  redis.call('HSET', 'errand:grants', account, 'owner')
  return 1
end

function api.link(code, first, first_link, second, second_link, day)
  if redis.call('HGET', 'errand:links', second) == second_link then return 1 end
  if link_of(first) or link_of(second) or redis.call('DEL', 'errand:code:' .. code) == 0 then
    return 0
  end
  redis.call('HSET', 'errand:links', first, first_link, second, second_link)
  -- From now on both are charged for everything, so parting again dodges no budget.
  local usage, pair = 'errand:usage:' .. day, first < second and first .. second or second .. first
  local spent = redis.call('HMGET', usage, first, second)
  local one, other = tonumber(spent[1] or 0), tonumber(spent[2] or 0)
  local is_new = redis.call('SET', 'errand:pooled:' .. day .. pair, 1, 'NX', 'EX', 2 * 86400)
  local pooled = is_new and one + other or math.max(one, other)
  redis.call('HSET', usage, first, pooled, second, pooled)
  redis.call('EXPIRE', usage, 3 * 86400)
  return 1
end
