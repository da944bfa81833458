-- errand:leader:PLATFORM   the replica that listens to a platform
-- errand:serving:PLATFORM  the bot that this store's replicas are on that platform

local function key(name) return 'errand:' .. name end

-- Takes or renews it, unless another has it.
function api.hold(name, holder, seconds)
  local present = redis.call('GET', key(name))
  if present and present ~= holder then return 0 end
  redis.call('SET', key(name), holder, 'EX', seconds)
  return 1
end

function api.release(name, holder)
  if redis.call('GET', key(name)) == holder then redis.call('DEL', key(name)) end
end

function api.is_taken(name) return redis.call('EXISTS', key(name)) end
