#!lua flags=allow-oom
-- Makes parked jobs due now, with their attempts back at zero.
-- ARGV: "id" and an id, or "parked" and how many of the longest parked to take.
-- Returns how many were moved.
local ids = ARGV[1] == 'id' and {ARGV[2]} or redis.call('ZRANGE', parked, 0, ARGV[2] - 1)
local moved = 0
for _, id in ipairs(ids) do
  if redis.call('ZREM', parked, id) == 1 then
    local job = read(id)
    local entry = stamp(job and job.added or now) .. id
    if job then
      job.due, job.attempts = now, 0
      write(id, job)
    end
    enqueue(entry, now)
    countAges(entry, 1)
    moved = moved + 1
  end
end
if moved > 0 then wake() end
return moved
