#!lua flags=allow-oom
-- Locks a list and reads its oldest items, which stay on it.
--
-- KEYS  list, its lock
-- ARGV  token, lock's TTL, position of the last item to read
-- Returns the items: none if the list is empty or another token holds it.
if redis.call('LLEN', KEYS[1]) == 0 then return {} end
local holder = redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2], 'GET')
if holder and holder ~= ARGV[1] then return {} end
return redis.call('LRANGE', KEYS[1], 0, ARGV[3])
