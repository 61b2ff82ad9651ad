#!lua flags=allow-oom
-- Ends the silence of streams with an event each, unless another gateway was first.
--
-- KEYS  silent, events
-- ARGV  for each stream: stream, when it was last heard before the silence, event
-- Returns how many silences it ended.
local ended = 0
for i = 1, #ARGV, 3 do
  if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i])) == tonumber(ARGV[i + 1]) then
    redis.call('RPUSH', KEYS[2], ARGV[i + 2])
    redis.call('ZADD', channels(ARGV[i]), 'inf', ARGV[i])
    ended = ended + redis.call('ZREM', KEYS[1], ARGV[i])
  end
end
return ended
