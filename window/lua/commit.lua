#!lua flags=allow-oom
-- Closes a batch of windows if the token still holds all their streams: pushes the results, removes
-- the fields that they count, updates each stream's history and releases the locks.
--
-- KEYS  due, results, the results' counts
-- ARGV  prefix, token, history's TTL, deadline for samples that came meanwhile, results beyond one an entry,
--       then lists, each after its length: the streams; the result list's entries; and for each stream:
--         its hash's size at the claim, the fields to remove (each after its length in a byte), 'listed' if the next list
--           is complete, its history's summary, the total that the history had, the total up to which it is forgotten
--         the fields that stay, with their values
--         the history's entries to remove
--         those to add
--         for each window: member, index bytes that were read, start and end (or '' unless the hash was searched for it)
-- Returns 1, or 0 if a lock was lost. Then it only releases the others.
local prefix, token, historyTTL, nextDeadline, extra = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local call, read, ARGV, at = redis.call, struct.unpack, ARGV, 6
local chunk = 2000 -- unpack fails on about 8,000 values

local function list()
  local first = at + 1
  at = first + tonumber(ARGV[at])
  return first, at - 1
end

local function inChunks(command, key, values, first, last)
  for from = first, last, chunk do call(command, key, unpack(values, from, math.min(from + chunk - 1, last))) end
end

local function removeFields(hash, packed)
  local fields, n, from = {}, 0, 1
  while from <= #packed do
    n = n + 1
    fields[n], from = read('Bc0', packed, from)
  end
  inChunks('HDEL', hash, fields, 1, n)
end

local function updateHistory(stream, summary, total, forgetUpTo)
  local key = prefix .. 'history:' .. stream
  local first, last = list()
  for i = first, last do call('LREM', key, 1, ARGV[i]) end
  local oldest = call('LINDEX', key, 0)
  while oldest do
    -- An entry beyond the total is left from before a damaged summary.
    local upTo = #oldest >= 8 and read('>I8', oldest) or 0
    if upTo > forgetUpTo and upTo <= total then break end
    call('LPOP', key)
    oldest = call('LINDEX', key, 0)
  end
  inChunks('RPUSH', key, ARGV, list())
  call('PEXPIRE', key, historyTTL)
  call('SET', prefix .. 'summary:' .. stream, summary, 'PX', historyTTL)
end

-- holds reports whether a hash has a live sample in a span. The field of one reads as its time.
local function holds(hash, start, stop)
  for _, field in ipairs(call('HKEYS', hash)) do
    local time = tonumber(field)
    if time and time >= start and time < stop then return true end
  end
end

local firstStream, lastStream = list()
local locks, held = {}, {}
for i = firstStream, lastStream do locks[#locks + 1] = prefix .. 'lock:' .. ARGV[i] end
for i, holder in ipairs(call('MGET', unpack(locks))) do
  if holder == token then held[#held + 1] = locks[i] end
end
-- This is logged, as a rewrite of the log may have caught the locks.
if #held > 0 then call('DEL', unpack(held)) end
if #held < #locks then return 0 end

-- Before the rest, as the one write that a damaged key can fail.
inChunks('RPUSH', KEYS[2], ARGV, list())
if extra ~= '0' then redis.pcall('HINCRBY', KEYS[3], 'extra', extra) end

-- Samples stored since the claim stay, and their window gets a new deadline.
local closed, reopened = {}, {}
for i = firstStream, lastStream do
  local stream, own = ARGV[i], list()
  local hash = prefix .. 'h:' .. stream
  -- Only the lock's holder removes fields, so the same size means the same fields.
  local unchanged = call('HLEN', hash) == tonumber(ARGV[own])
  local firstKept, lastKept = list()
  if unchanged and ARGV[own + 2] == 'listed' then
    -- Mostly a few fields stay, and the log is shorter with those than with all that go.
    call('DEL', hash)
    inChunks('HSET', hash, ARGV, firstKept, lastKept)
  else
    removeFields(hash, ARGV[own + 1])
  end
  updateHistory(stream, ARGV[own + 3], tonumber(ARGV[own + 4]), tonumber(ARGV[own + 5]))

  local first, last = list()
  for w = first, last, 4 do
    local member, indexed, start = ARGV[w], tonumber(ARGV[w + 1]), tonumber(ARGV[w + 2])
    local indexKey = prefix .. 'w:' .. member
    local index = call('MGET', indexKey)[1]
    if index and #index > indexed then
      call('SET', indexKey, string.sub(index, indexed + 1))
      reopened[#reopened + 1] = member
    elseif index then
      call('DEL', indexKey)
    end
    closed[#closed + 1] = member
    if start then
      closed[#closed + 1] = member .. ':live'
      if not unchanged and holds(hash, start, tonumber(ARGV[w + 3])) then reopened[#reopened + 1] = member .. ':live' end
    end
  end
end
inChunks('ZREM', KEYS[1], closed, 1, #closed)
for _, member in ipairs(reopened) do call('ZADD', KEYS[1], nextDeadline, member) end
return 1
