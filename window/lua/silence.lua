#!lua flags=allow-oom
-- Moves streams from heard to silent with an event each, unless they have been heard again or
-- another gateway was first.
--
-- KEYS  heard, silent, events
-- ARGV  for each stream: stream, when it was last heard, event
-- Returns how many it moved.
local moved = 0
for i = 1, #ARGV, 3 do
  local stream, lastHeard = ARGV[i], ARGV[i + 1]
  if tonumber(redis.call('ZSCORE', KEYS[1], stream)) == tonumber(lastHeard) and not redis.call('ZSCORE', KEYS[2], stream) then
    redis.call('RPUSH', KEYS[3], ARGV[i + 2])
    redis.call('ZADD', KEYS[2], lastHeard, stream)
    redis.call('ZADD', channels(stream), lastHeard, stream)
    moved = moved + redis.call('ZREM', KEYS[1], stream)
  end
end
return moved
