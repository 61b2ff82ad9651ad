#!lua flags=allow-oom
-- Locks the streams of windows that are due, and reads what closing them needs.
--
-- KEYS  due
-- ARGV  prefix, token, lock's TTL, now, budget of index bytes, n windows' members, their n streams
-- Returns three texts for each window, stopping early once the budget is spent:
--   'ours', its index, its stream's recent key
--   'busy', '', ''   another token holds the stream
--   'gone', '', ''   it has been closed meanwhile
local prefix, token, ttl, now, budget = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local call, n = redis.call, (#ARGV - 5) / 2

local recentKeys = {}
for i = 1, n do recentKeys[i] = prefix .. 'recent:' .. ARGV[5 + n + i] end
local deadlines, recents = call('ZMSCORE', KEYS[1], unpack(ARGV, 6, 5 + n)), call('MGET', unpack(recentKeys))

local reply = {}
for i = 1, n do
  local state, index, recent = 'gone', '', ''
  if deadlines[i] and tonumber(deadlines[i]) <= now then
    -- Read before locking: a damaged key fails the script, which does not roll back. MGET hides damage.
    index = call('GET', prefix .. 'w:' .. ARGV[5 + i]) or ''
    recent = recents[i] or call('GET', recentKeys[i]) or ''
    local holder = call('SET', prefix .. 'lock:' .. ARGV[5 + n + i], token, 'NX', 'PX', ttl, 'GET')
    if holder and holder ~= token then
      state, index, recent = 'busy', '', ''
    else
      state = 'ours'
    end
  end
  reply[3 * i - 2], reply[3 * i - 1], reply[3 * i] = state, index, recent
  budget = budget - #index
  if budget <= 0 then break end
end
return reply
