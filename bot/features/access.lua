-- errand:grants  "owner", "allow" or "deny", by account, group, server or role
-- errand:owners  the owner's account, by platform
-- errand:claim   the code that makes its sender an owner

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
