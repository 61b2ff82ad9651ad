#!lua flags=allow-oom
-- Forgets streams that are silent.
--
-- KEYS  silent
-- ARGV  streams
-- Returns 1.
for _, stream in ipairs(ARGV) do forget(stream) end
return 1
