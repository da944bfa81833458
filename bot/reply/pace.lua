-- errand:pace:PLATFORM       when the platform's next free slot is
-- errand:pace:PLATFORM:CHAT  the times of a chat's latest writes, booked ones too, newest first
-- errand:hold:PLATFORM:CHAT  exists while the platform has told that chat to wait

local BURST = 3           -- Slots that may be taken at once after a quiet spell.
local PREVIEW_SHARE = 0.6 -- The rest of a chat's allowance is kept for final answers.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function hold(lane) return 'errand:hold:' .. lane.platform .. ':' .. lane.chat end
local function overall(lane) return 'errand:pace:' .. lane.platform end
local function log(lane) return overall(lane) .. ':' .. lane.log end

local function chat_wait(lane, share)
  local wait = 0
  for _, window in ipairs(lane.windows) do
    local oldest = redis.call('LINDEX', log(lane), math.ceil(window[1] * share) - 1)
    if oldest then wait = math.max(wait, math.ceil(oldest + window[2] * 1000 - now)) end
  end
  return wait
end

local function book_chat(lane, wait)
  local longest, most = 0, 0
  for _, window in ipairs(lane.windows) do
    longest, most = math.max(longest, window[2] * 1000), math.max(most, window[1])
  end
  if most == 0 then return end
  redis.call('LPUSH', log(lane), now + wait)
  redis.call('LTRIM', log(lane), 0, most - 1)
  redis.call('PEXPIRE', log(lane), math.ceil(longest + wait))
end

local function next_slot(lane)
  local slot = lane.gap > 0 and math.max(tonumber(redis.call('GET', overall(lane)) or 0), now) or now
  return slot, math.ceil(math.max(slot - now - (BURST - 1) * lane.gap, 0))
end

local function book_slot(lane, slot)
  if lane.gap == 0 then return end
  local following = slot + lane.gap
  redis.call('SET', overall(lane), string.format('%.2f', following), 'PX', math.ceil(following - now) + 1000)
end

-- A final write books its place in its chat, and one in the overall pace only once that has come.
-- So a crowded chat takes nothing from the others. Returns what is booked, and the wait for it.
function api.book(lane, booked)
  lane = cjson.decode(lane)
  local wait = redis.call('PTTL', hold(lane))
  if wait > 0 then return {'', wait} end
  wait = booked == '' and chat_wait(lane, 1) or 0
  if wait > 0 then
    book_chat(lane, wait)
    return {'chat', wait}
  end
  local slot
  slot, wait = next_slot(lane)
  book_slot(lane, slot)
  if booked == '' then book_chat(lane, wait) end
  return {'all', wait}
end

-- A preview gets a slot only if one is free now. Returns 0, or when to ask again.
function api.preview(lane)
  lane = cjson.decode(lane)
  local slot, wait = next_slot(lane)
  wait = math.max(wait, redis.call('PTTL', hold(lane)), chat_wait(lane, PREVIEW_SHARE))
  if wait == 0 then
    book_slot(lane, slot)
    book_chat(lane, 0)
  end
  return wait
end

function api.hold(lane, wait) redis.call('SET', hold(cjson.decode(lane)), 1, 'PX', wait) end
