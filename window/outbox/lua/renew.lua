#!lua flags=allow-oom
-- Extends a lock.
-- ARGV  the lock's value, TTL
-- Returns 1, or 0 if it is no longer ours.
if redis.call('GET', lock) ~= ARGV[1] then return 0 end
redis.set_repl(redis.REPL_NONE)
return redis.call('PEXPIRE', lock, ARGV[2])
