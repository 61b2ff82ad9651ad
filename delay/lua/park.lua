#!lua flags=allow-oom
-- Stores a job straight into the parked set, unless its id is taken. It runs when Redis is
-- full, because callers use it to get a bad item out of the way of a drain.
-- ARGV: id, attempts, error, payload.
-- Returns 1, or 0 if the id is taken.
local id = ARGV[1]
if redis.call('HEXISTS', jobs, id) == 1 then return 0 end
write(id, {added = now, due = now, attempts = tonumber(ARGV[2]), suspect = 0, err = ARGV[3], payload = ARGV[4]})
redis.call('ZADD', parked, now, id)
return 1
