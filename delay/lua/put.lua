#!lua flags=allow-oom
-- Adds a job that is due now, or replaces the payload of an unfinished one, and sets its weight.
-- ARGV: id, payload, weight.
-- Returns 1, or 0 if the job with that id is parked or damaged.
local id = ARGV[1]
local job = read(id)
if not job and redis.call('HEXISTS', jobs, id) == 1 or redis.call('ZSCORE', parked, id) then return 0 end
if not job then
  job = {added = now, due = now, attempts = 0, suspect = 0, err = ''}
  local entry = stamp(now) .. id
  enqueue(entry, now)
  countAges(entry, 1)
  if redis.call('ZCARD', ready) == 1 then wake() end
end
job.payload = ARGV[2]
write(id, job)
weigh(id, tonumber(ARGV[3]))
return 1
