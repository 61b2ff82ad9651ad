#!lua flags=allow-oom
-- Locks the streams of windows that are due, and reads what closing them needs.
--
-- KEYS  due
-- ARGV  prefix, token, lock's TTL, now, budget of index bytes, then for each window: stream, member
-- Returns three texts for each window, stopping early once the budget is spent:
--   'ours', its index, its stream's recent key
--   'busy', '', ''   another token holds the stream
--   'gone', '', ''   it has been closed meanwhile
local prefix, token, ttl, now, budget = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local reply, n = {}, 0

for i = 6, #ARGV, 2 do
  local stream, member = ARGV[i], ARGV[i + 1]
  local state, index, recent = 'gone', '', ''
  local deadline = redis.call('ZSCORE', KEYS[1], member)
  if deadline and tonumber(deadline) <= now then
    -- Read before locking: a damaged key fails the script, which does not roll back.
    index = redis.call('GET', prefix .. 'w:' .. member) or ''
    recent = redis.call('GET', prefix .. 'recent:' .. stream) or ''
    local holder = redis.call('SET', prefix .. 'lock:' .. stream, token, 'NX', 'PX', ttl, 'GET')
    if holder and holder ~= token then
      state, index, recent = 'busy', '', ''
    else
      state = 'ours'
    end
  end
  reply[n + 1], reply[n + 2], reply[n + 3], n = state, index, recent, n + 3
  budget = budget - #index
  if budget <= 0 then break end
end
return reply
