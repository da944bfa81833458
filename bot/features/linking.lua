-- errand:links          for each linked account, its partner and what the two share
-- errand:code:CODE      a link code, and who asked for it
-- errand:offer:ACCOUNT  the code that an account last asked for

function api.join(code, first, first_link, second, second_link)
  local present = redis.call('HMGET', 'errand:links', first, second)
  if present[2] == second_link then return 1 end
  if present[1] or present[2] or redis.call('DEL', 'errand:code:' .. code) == 0 then return 0 end
  redis.call('HSET', 'errand:links', first, first_link, second, second_link)
  return 1
end
