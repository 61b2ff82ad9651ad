#!lua flags=allow-oom
-- Stops or restarts claims by every worker.
-- ARGV: 1 to pause, 0 to resume.
-- Returns 1.
if ARGV[1] == '1' then
  redis.call('SET', paused, 1)
else
  redis.call('DEL', paused)
  wake()
end
return 1
