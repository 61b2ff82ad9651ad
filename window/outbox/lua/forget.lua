#!lua flags=allow-oom
-- Removes the oldest entries of a list. The lock's value changes, so a second run removes no more.
-- ARGV  the lock's value, its next value or '' to release it, how many entries, how many items they hold
-- Returns 1, or 0 if the lock is no longer ours and nothing changed.
local holder = redis.call('GET', lock)
if holder ~= ARGV[1] then return holder == ARGV[2] and 1 or 0 end
count('extra') -- A key of the wrong type fails here, before any write.
redis.call('LTRIM', list, ARGV[3], -1)
-- The TTL is spelt out, as the log does not have the lock's first write.
if ARGV[2] == '' then redis.call('DEL', lock) else redis.call('SET', lock, ARGV[2], 'PX', math.max(redis.call('PTTL', lock), 1)) end
recount(list, 'extra', ARGV[3] - ARGV[4])
return 1
