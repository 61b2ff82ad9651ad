#!lua flags=allow-oom
-- Removes the oldest items of a list, and releases its lock.
--
-- KEYS  list, its lock
-- ARGV  token, how many items
-- Returns 1, or 0 if the token no longer holds the lock and nothing changed.
if redis.call('GET', KEYS[2]) ~= ARGV[1] then return 0 end
redis.call('LTRIM', KEYS[1], ARGV[2], -1)
return redis.call('DEL', KEYS[2])
