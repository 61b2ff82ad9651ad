#!lua flags=allow-oom
-- Deletes parked or waiting jobs.
-- ARGV: "id" and a parked job's id, or "parked" or "waiting" and how many to take from the front.
-- Returns how many were deleted.
local function pop(key, most)
  local popped = redis.call('ZRANGE', key, 0, most - 1)
  redis.call('ZREMRANGEBYRANK', key, 0, most - 1)
  return popped
end

if ARGV[1] == 'id' then
  if redis.call('ZREM', parked, ARGV[2]) == 0 then return 0 end
  redis.call('HDEL', jobs, ARGV[2])
  return 1
elseif ARGV[1] == 'parked' then
  local ids = pop(parked, ARGV[2])
  inChunks('HDEL', jobs, ids)
  return #ids
end
local entries = pop(redis.call('EXISTS', ready) == 1 and ready or delayed, ARGV[2])
forget(entries)
return #entries
