#!lua
-- Adds jobs whose ids are new. With no allow-oom flag, a full Redis refuses it before it starts.
-- ARGV: for each job its id, "after" or "at", milliseconds, payload.
-- Returns how many were added.
local prefix, added, soonest, soonestDue = stamp(now), 0, nil, math.huge
for i = 1, #ARGV, 4 do
  local id, due = ARGV[i], dueTime(ARGV[i + 1], ARGV[i + 2])
  local record = header(now, due, 0, 0, 0) .. ARGV[i + 3]
  if redis.call('HSETNX', jobs, id, record) == 1 then
    local entry = prefix .. id
    redis.call('ZADD', due <= now and ready or delayed, due, entry)
    added = added + 1
    if due < soonestDue then soonest, soonestDue = entry, due end
  end
end
if added == 0 then return 0 end

countAges(prefix, added)
-- Workers sleep until the first job in line is due, so only a new first job concerns them.
-- Jobs of this call that are due at the same time may be ahead of `soonest`.
local ahead = redis.call('ZRANK', soonestDue <= now and ready or delayed, soonest)
if ahead < added then wake() end
return added
