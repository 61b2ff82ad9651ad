#!lua
-- Lists streams, unless another gateway was first. One that is new to the site counts as heard, so that it can go silent.
--
-- KEYS  listed, events
-- ARGV  for each stream: stream, its listing as it was or '', as it is to be, its score if it is new, event or ''
-- Returns 1.
for i = 1, #ARGV, 5 do
  local stream = ARGV[i]
  if (call('HGET', KEYS[1], stream) or '') == ARGV[i + 1] then
    if ARGV[i + 4] ~= '' then call('RPUSH', KEYS[2], ARGV[i + 4]) end
    call('HSET', KEYS[1], stream, ARGV[i + 2])
    if not call('ZSCORE', silent, stream) and call('ZADD', heard, 'NX', ARGV[i + 3], stream) == 1 then
      call('ZADD', channels(stream), 'inf', stream)
    end
  end
end
return 1
