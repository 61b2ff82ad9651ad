#!lua flags=allow-oom
-- Locks the streams of windows that are due, and reads what closing them needs.
--
-- A window's live samples are in no index. Their deadline becomes the window's own, and a mark in the
-- index says that the hash must be searched. So a sample that comes from now on sets a new deadline.
--
-- KEYS  due
-- ARGV  prefix, token, lock's TTL, now, budget of index bytes, the mark, n windows, their n streams
-- Returns three texts for each window, stopping early once the budget is spent:
--   'ours', its index, the head of its stream's history
--   'busy', '', ''   another token holds the stream
--   'gone', '', ''   it has been closed meanwhile
local prefix, token, ttl, now, budget, mark = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local call, n = redis.call, (#ARGV - 6) / 2

local members, headKeys = {}, {}
for i = 1, n do
  members[2 * i - 1], members[2 * i] = ARGV[6 + i], ARGV[6 + i] .. ':live'
  headKeys[i] = prefix .. 'recent:' .. ARGV[6 + n + i]
end
local deadlines, heads = call('ZMSCORE', KEYS[1], unpack(members)), call('MGET', unpack(headKeys))

local reply, moved, live = {}, {}, {}
for i = 1, n do
  local state, index, head = 'gone', '', ''
  local window, deadline, liveDeadline = members[2 * i - 1], deadlines[2 * i - 1], deadlines[2 * i]
  if deadline and tonumber(deadline) <= now or liveDeadline and tonumber(liveDeadline) <= now then
    local holder = call('SET', prefix .. 'lock:' .. ARGV[6 + n + i], token, 'NX', 'PX', ttl, 'GET')
    state = holder and holder ~= token and 'busy' or 'ours'
  end
  if state == 'ours' then
    -- MGET takes a damaged key for a missing one, and GET does not.
    head = heads[i] or call('GET', headKeys[i]) or ''
    local key = prefix .. 'w:' .. window
    index = liveDeadline and call('APPEND', key, mark) == #mark and mark or call('GET', key) or ''
    if liveDeadline then
      live[#live + 1] = members[2 * i]
      moved[2 * #live - 1], moved[2 * #live] = liveDeadline, window
    end
  end
  reply[3 * i - 2], reply[3 * i - 1], reply[3 * i] = state, index, head
  budget = budget - #index
  if budget <= 0 then break end
end
if #live > 0 then
  call('ZADD', KEYS[1], 'LT', unpack(moved))
  call('ZREM', KEYS[1], unpack(live))
end
return reply
