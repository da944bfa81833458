-- errand:usage:DAY        tokens by payer, estimates for open requests included
-- errand:reserved:PAYER   the open requests, as "TOKENS:ID", by how long they are waited for
-- errand:pooled:DAYPAIR   marks two accounts whose spending has been added up

local DAY, WAITED_FOR = 86400, 60

local function usage(day) return 'errand:usage:' .. day end
local function reserved(payer) return 'errand:reserved:' .. payer end

local function add(bill, tokens)
  for _, payer in ipairs(bill.payers) do redis.call('HINCRBY', usage(bill.day), payer, tokens) end
  redis.call('EXPIRE', usage(bill.day), 3 * DAY)
end

local function still_open(payer, now)
  local tokens = 0
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', reserved(payer), now, '+inf')) do
    tokens = tokens + tonumber(id:match('%d+'))
  end
  return tokens
end

-- The estimate is charged at once, so it stays charged if the process dies.
-- Returns nothing, the payer whose budget is spent, or "wait" if open requests decide that.
function api.reserve(bill)
  bill = cjson.decode(bill)
  if redis.call('ZSCORE', reserved(bill.payers[1]), bill.id) then return end
  local now = tonumber(redis.call('TIME')[1])
  for _, budget in ipairs(bill.budgets) do
    local payer, most = budget[1], budget[2]
    local spent = most > 0 and tonumber(redis.call('HGET', usage(bill.day), payer) or 0)
    if spent and spent >= most then return spent - still_open(payer, now) >= most and payer or 'wait' end
  end
  for _, budget in ipairs(bill.budgets) do
    redis.call('ZREMRANGEBYSCORE', reserved(budget[1]), 0, now - DAY)
    redis.call('ZADD', reserved(budget[1]), now + WAITED_FOR, bill.id)
    redis.call('EXPIRE', reserved(budget[1]), DAY)
  end
  add(bill, bill.id:match('%d+'))
end

function api.settle(bill, correction)
  bill = cjson.decode(bill)
  if not redis.call('ZSCORE', reserved(bill.payers[1]), bill.id) then return end
  for _, budget in ipairs(bill.budgets) do redis.call('ZREM', reserved(budget[1]), bill.id) end
  add(bill, correction)
end

-- From now on both are charged for everything, so parting again dodges no budget.
function api.pool(day, first, second)
  local spent = redis.call('HMGET', usage(day), first, second)
  local one, other = tonumber(spent[1] or 0), tonumber(spent[2] or 0)
  local is_new = redis.call('SET', 'errand:pooled:' .. day .. first .. second, 1, 'NX', 'EX', 2 * DAY)
  local pooled = is_new and one + other or math.max(one, other)
  redis.call('HSET', usage(day), first, pooled, second, pooled)
  redis.call('EXPIRE', usage(day), 3 * DAY)
end
