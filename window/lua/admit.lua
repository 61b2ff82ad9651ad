#!lua
-- Finds streams a place within the limits. A known one has its place. A new one takes that of the longest silent, if it must.
--
-- KEYS  heard
-- ARGV  now, the most streams, the most of one device, streams
-- Returns four texts for each stream:
--   'admitted', when it was last heard, its clock's offset, its dating record; each '' if there is none
--   'site' or 'device', '', '', ''    that limit is reached
local now, mostStreams, mostChannels = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local lastHeard, returning = {}, {}
for i = 4, #ARGV do
  lastHeard[i] = call('ZSCORE', heard, ARGV[i]) or call('ZSCORE', silent, ARGV[i])
  returning[ARGV[i]] = lastHeard[i]
end

-- kept is how many of a set's longest silent have to stay.
local count, hopeless, kept = call('ZCARD', heard) + call('ZCARD', silent), {}, {}
local function evict(set)
  if hopeless[set] then return false end
  repeat
    local page = call('ZRANGEBYSCORE', set, '-inf', '(inf', 'LIMIT', kept[set] or 0, 32)
    for _, stream in ipairs(page) do
      if not returning[stream] and forget(stream) then
        count = count - 1
        return true
      end
      kept[set] = (kept[set] or 0) + 1
    end
  until #page < 32 or kept[set] > 1000
  hopeless[set] = true
end

local reply = {}
for i = 4, #ARGV do
  local stream, verdict, offset, record = ARGV[i], 'admitted', nil, nil
  local device = channels(stream)
  if lastHeard[i] then
    offset, record = call('HGET', prefix .. 'clocks', stream), call('HGET', prefix .. 'dating', stream)
    call('ZADD', device, 'NX', call('ZSCORE', silent, stream) or 'inf', stream) -- Format 1 had no such index.
  elseif call('ZCARD', device) >= mostChannels and not evict(device) then
    verdict = 'device'
  elseif count >= mostStreams and not evict(silent) then
    verdict = 'site'
  else
    call('ZADD', device, 'inf', stream)
    count = count + call('ZADD', heard, now, stream)
  end
  local at = 4 * (i - 4)
  reply[at + 1], reply[at + 2], reply[at + 3], reply[at + 4] = verdict, lastHeard[i] or '', offset or '', record or ''
end
return reply
