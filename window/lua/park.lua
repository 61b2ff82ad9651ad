#!lua flags=allow-oom
-- Replaces an unreadable member of a sorted set with a note on the result list.
--
-- KEYS  the set, results
-- ARGV  member, note
-- Returns 1, or 0 if the member was gone.
if not redis.call('ZSCORE', KEYS[1], ARGV[1]) then return 0 end
redis.call('RPUSH', KEYS[2], ARGV[2])
return redis.call('ZREM', KEYS[1], ARGV[1])
