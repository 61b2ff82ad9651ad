#!lua flags=allow-oom
-- Gives a waiting job a new due time.
-- ARGV: id, "after" or "at", milliseconds.
-- Returns 1, or 0 if no such job is waiting.
local id = ARGV[1]
local job = read(id)
local entry = job and dequeue(id, job)
if not entry then return 0 end
job.due = dueTime(ARGV[2], ARGV[3])
write(id, job)
enqueue(entry, job.due)
wake()
return 1
