#!lua flags=allow-oom
-- Closes windows: for each stream whose lock the token still holds, pushes its results, removes the
-- samples that they count, updates its memory of repeats and releases the lock.
--
-- KEYS  due, results
-- ARGV  prefix, token, memory's TTL, deadline for samples that came meanwhile, then for each stream:
--         stream, recent, past ('' = unchanged),
--         n, n results, n, n fields, n, n/2 times (member, index bytes that were read)
-- Returns for each stream 1, or 0 if the lock was lost and nothing changed.
local prefix, token, memoryTTL, nextDeadline = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local call, ARGV = redis.call, ARGV
local chunk = 2000 -- unpack fails on about 8,000 values
local reply, at = {}, 5

local function counted()
  local first = at + 1
  at = first + tonumber(ARGV[at])
  return first, at - 1
end

local function removeSamples(stream, first, last)
  local keyPrefix = prefix .. 's:' .. stream .. ':'
  for from = first, last, chunk do
    local to, keys = math.min(from + chunk - 1, last), {}
    for i = from, to do keys[i - from + 1] = keyPrefix .. ARGV[i] end
    call('HDEL', prefix .. 'h:' .. stream, unpack(ARGV, from, to))
    call('DEL', unpack(keys))
  end
end

-- Samples stored since the index was read stay in it, and their window gets a new deadline.
local function removeWindow(member, read)
  local key = prefix .. 'w:' .. member
  local index = call('GETDEL', key)
  if index and #index > read then
    call('SET', key, string.sub(index, read + 1))
    call('ZADD', KEYS[1], nextDeadline, member)
  else
    call('ZREM', KEYS[1], member)
  end
end

while at <= #ARGV do
  local stream, recent, past = ARGV[at], ARGV[at + 1], ARGV[at + 2]
  at = at + 3
  local firstResult, lastResult = counted()
  local firstField, lastField = counted()
  local firstWindow, lastWindow = counted()

  local lock = prefix .. 'lock:' .. stream
  local held = call('GET', lock) == token
  if held then
    -- First, as the one write that a damaged key can fail.
    for i = firstResult, lastResult do call('RPUSH', KEYS[2], ARGV[i]) end
    removeSamples(stream, firstField, lastField)
    for i = firstWindow, lastWindow, 2 do removeWindow(ARGV[i], tonumber(ARGV[i + 1])) end
    call('SET', prefix .. 'recent:' .. stream, recent, 'PX', memoryTTL)
    if past ~= '' then
      call('SET', prefix .. 'past:' .. stream, past, 'PX', memoryTTL)
    else
      call('PEXPIRE', prefix .. 'past:' .. stream, memoryTTL)
    end
    call('DEL', lock)
  end
  reply[#reply + 1] = held and 1 or 0
end
return reply
