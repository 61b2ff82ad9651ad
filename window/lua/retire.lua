#!lua flags=allow-oom
-- Takes streams off the site with an event each, unless someone else was first. Their windows and history end by themselves.
--
-- KEYS  listed, events
-- ARGV  for each stream: stream, event
-- Returns 1.
for i = 1, #ARGV, 2 do
  local stream = ARGV[i]
  if call('HEXISTS', KEYS[1], stream) == 1 or call('ZSCORE', heard, stream) or call('ZSCORE', silent, stream) then
    call('RPUSH', KEYS[2], ARGV[i + 1])
    call('HDEL', KEYS[1], stream)
    call('ZREM', heard, stream)
    remove(stream)
  end
end
return 1
