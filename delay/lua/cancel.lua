#!lua flags=allow-oom
-- Deletes a waiting job.
-- ARGV: id.
-- Returns 1, or 0 if no such job is waiting.
local job = read(ARGV[1])
local entry = job and dequeue(ARGV[1], job)
if not entry then return 0 end
forget({entry})
return 1
