#!lua flags=allow-oom
-- Locks the streams of windows that are due, and reads what closing them needs.
-- The locks are kept out of Redis's log, so a claim costs no sync. A commit that finds its lock gone changes nothing.
--
-- KEYS  due
-- ARGV  prefix, token, lock's TTL, now, budget of index bytes, n windows, their n streams
-- Returns four texts for each window, stopping early once the budget is spent:
--   'ours', its index, the summary of its stream's history, the size of its stream's hash
--   'live', the same       it also has live samples, which are in no index
--   'busy', '', '', ''     another token holds the stream
--   'gone', '', '', ''     it has been closed meanwhile
local prefix, token, ttl, now, budget = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local call, n = redis.call, (#ARGV - 5) / 2
redis.set_repl(redis.REPL_NONE)

local members = {}
for i = 1, n do members[2 * i - 1], members[2 * i] = ARGV[5 + i], ARGV[5 + i] .. ':live' end
local deadlines, reply = call('ZMSCORE', KEYS[1], unpack(members)), {}

for i = 1, n do
  local state, index, summary, size = 'gone', '', '', ''
  local stream, deadline, liveDeadline = ARGV[5 + n + i], deadlines[2 * i - 1], deadlines[2 * i]
  if deadline and tonumber(deadline) <= now or liveDeadline and tonumber(liveDeadline) <= now then
    local holder = call('SET', prefix .. 'lock:' .. stream, token, 'NX', 'PX', ttl, 'GET')
    if holder and holder ~= token then
      state = 'busy'
    else
      state, index = liveDeadline and 'live' or 'ours', deadline and call('GET', prefix .. 'w:' .. ARGV[5 + i]) or ''
      summary, size = call('GET', prefix .. 'summary:' .. stream) or '', tostring(call('HLEN', prefix .. 'h:' .. stream))
      call('LLEN', prefix .. 'history:' .. stream) -- A key of the wrong type fails here, and not halfway through the commit.
    end
  end
  reply[4 * i - 3], reply[4 * i - 2], reply[4 * i - 1], reply[4 * i] = state, index, summary, size
  budget = budget - #index
  if budget <= 0 then break end
end
return reply
