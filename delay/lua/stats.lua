#!lua flags=no-writes
-- Counts the queue's jobs.
-- Returns {waiting, due, running, parked, age of the oldest unfinished job in ms, paused, extra weight}.
local isReady, isParked = redis.call('ZCARD', ready), redis.call('ZCARD', parked)
local waiting = isReady + redis.call('ZCARD', delayed)
local oldest = tonumber(redis.call('ZRANGE', ages, 0, 0, 'WITHSCORES')[2]) or now
return {
  waiting,
  isReady + redis.call('ZCOUNT', delayed, '-inf', now),
  math.max(redis.call('HLEN', jobs) - waiting - isParked, 0),
  isParked,
  math.max(now - oldest, 0),
  redis.call('EXISTS', paused),
  tonumber(redis.call('HGET', weights, '')) or 0,
}
