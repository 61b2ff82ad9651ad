#!lua flags=no-writes
-- Looks up one job.
-- ARGV: id.
-- Returns {state, record}, or {} if there is no such job.
local id = ARGV[1]
local record, job = redis.call('HGET', jobs, id), read(id)
if redis.call('ZSCORE', parked, id) then return {'parked', record or ''} end
if not record then return {} end
-- A damaged record cannot lead to its entry, but a worker holds one only to park it.
if not job then return {'waiting', record} end
local entry = stamp(job.added) .. id
local waiting = redis.call('ZSCORE', ready, entry) or redis.call('ZSCORE', delayed, entry)
return {waiting and 'waiting' or 'running', record}
