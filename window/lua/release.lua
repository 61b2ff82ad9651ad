#!lua flags=allow-oom
-- Releases the locks that a token holds.
--
-- KEYS  locks
-- ARGV  token
-- Returns 1.
for _, lock in ipairs(KEYS) do
  if redis.pcall('GET', lock) == ARGV[1] then redis.call('DEL', lock) end
end
return 1
