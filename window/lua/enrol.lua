-- Makes streams known that have sent no measured sample, so that they are reported silent in time.
--
-- KEYS  heard, silent
-- ARGV  now, then streams
-- Returns 1.
for i = 2, #ARGV do
  if not redis.call('ZSCORE', KEYS[2], ARGV[i]) then
    redis.call('ZADD', KEYS[1], 'NX', ARGV[1], ARGV[i])
  end
end
return 1
