#!lua flags=allow-oom
-- Replaces streams' histories of format 1, unless another gateway was first.
--
-- KEYS  results
-- ARGV  prefix, history's TTL, then for each stream: stream, summary, a note of damage or '', the number of entries, the entries
-- Returns 1.
local prefix, ttl, at = ARGV[1], ARGV[2], 3
while at <= #ARGV do
  local stream, last = ARGV[at], at + 3 + tonumber(ARGV[at + 3])
  local history = prefix .. 'history:' .. stream
  if redis.call('EXISTS', prefix .. 'recent:' .. stream) == 1 then
    if ARGV[at + 2] ~= '' then redis.call('RPUSH', KEYS[1], ARGV[at + 2]) end
    redis.call('DEL', history, prefix .. 'recent:' .. stream, prefix .. 'past:' .. stream)
    for i = at + 4, last do redis.call('RPUSH', history, ARGV[i]) end
    redis.call('PEXPIRE', history, ttl)
    redis.call('SET', prefix .. 'summary:' .. stream, ARGV[at + 1], 'PX', ttl)
  end
  at = last + 1
end
return 1
