#!lua flags=allow-oom
-- Moves a key of the wrong type out of the way, and leaves a note on the result list.
--
-- KEYS  the key, its new name, results
-- ARGV  the type that it should have, note
-- Returns 1, or 0 if the key is missing or of that type.
local kind = redis.call('TYPE', KEYS[1]).ok
if kind == 'none' or kind == ARGV[1] then return 0 end
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('RPUSH', KEYS[3], ARGV[2])
return 1
