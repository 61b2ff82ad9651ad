#!lua flags=allow-oom
-- Forgets streams that are silent.
--
-- KEYS  silent
-- ARGV  streams
-- Returns how many have to stay.
local kept = 0
for _, stream in ipairs(ARGV) do
  if not forget(stream) then kept = kept + 1 end
end
return kept
