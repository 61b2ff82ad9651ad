#!lua flags=allow-oom
-- Keeps entries as unconfirmed, and drops the oldest that are too old or do not fit.
-- ARGV  most bytes, greatest age in ms, then the entries
-- Returns 1 if there is more to drop, or 0.
local room, time = tonumber(ARGV[1]), now()
for i = 3, #ARGV do
  redis.call('RPUSH', unconfirmed, string.format('%013.0f', time) .. ARGV[i])
  recount(unconfirmed, 'unconfirmed', itemsIn(ARGV[i]))
  recount(unconfirmed, 'bytes', STAMP + #ARGV[i])
end
for _ = 1, #ARGV + 200 do
  local oldest = redis.call('LINDEX', unconfirmed, 0)
  if not oldest or count('bytes') <= room and sentAt(oldest) > time - ARGV[2] then return 0 end
  unkeep('LPOP')
end
return 1
