#!lua flags=allow-oom
-- Extends a lock.
--
-- KEYS  lock
-- ARGV  token, TTL
-- Returns 1, or 0 if the token no longer holds it.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
