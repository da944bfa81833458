-- errand:pace:PLATFORM       when the platform's next free slot is
-- errand:pace:PLATFORM:CHAT  the times of a chat's latest writes, newest first
-- errand:hold:PLATFORM:CHAT  exists while the platform has told that chat to wait

local BURST = 3           -- Slots that may be taken at once after a quiet spell.
local PREVIEW_SHARE = 0.6 -- The rest of a chat's allowance is kept for final answers.

-- Returns whether the write may go, and after how many milliseconds (or when to ask again).
-- A final answer books the next free slot. A preview gets one only if it is free now.
function api.ask(platform, chat, log, gap, windows, is_final)
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local wait = math.max(redis.call('PTTL', 'errand:hold:' .. platform .. ':' .. chat), 0)
  local longest, most = 0, 0
  log = 'errand:pace:' .. platform .. ':' .. log
  is_final = is_final == '1'
  for _, window in ipairs(cjson.decode(windows)) do
    local allowed = is_final and window[1] or math.ceil(window[1] * PREVIEW_SHARE)
    local oldest = redis.call('LINDEX', log, allowed - 1)
    if oldest then wait = math.max(wait, oldest + window[2] * 1000 - now) end
    longest, most = math.max(longest, window[2] * 1000), math.max(most, window[1])
  end
  if wait > 0 then return {0, math.ceil(wait)} end

  local overall = 'errand:pace:' .. platform
  local slot = math.max(tonumber(redis.call('GET', overall) or 0), now)
  wait = math.ceil(math.max(slot - now - (BURST - 1) * gap, 0))
  if wait > 0 and not is_final then return {0, wait} end
  redis.call('SET', overall, string.format('%.2f', slot + gap), 'PX', math.ceil(slot + gap - now) + 1000)
  if most > 0 then
    redis.call('LPUSH', log, now + wait)
    redis.call('LTRIM', log, 0, most - 1)
    redis.call('PEXPIRE', log, math.ceil(longest + wait))
  end
  return {1, wait}
end
