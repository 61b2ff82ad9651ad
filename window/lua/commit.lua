#!lua flags=allow-oom
-- Closes a batch of windows if the token still holds all their streams: pushes the results, removes
-- the samples that they count, updates each stream's history and releases the locks.
--
-- KEYS  due, results, the results' counts
-- ARGV  prefix, token, history's TTL, deadline for samples that came meanwhile, results beyond one an entry,
--       then lists, each after its length:
--         the streams; the result list's entries; the windows' members; the index bytes that were read of each;
--         and for each stream: its history's head, its archive ('' = unchanged), the list of its fields
-- Returns 1, or 0 if a lock was lost. Then it only releases the others.
local prefix, token, historyTTL, nextDeadline, extra = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local call, ARGV, at = redis.call, ARGV, 6
local chunk = 2000 -- unpack fails on about 8,000 values

local function list()
  local first = at + 1
  at = first + tonumber(ARGV[at])
  return first, at - 1
end

local function keys(kind, first, last)
  local names = {}
  for i = first, last do names[i - first + 1] = prefix .. kind .. ARGV[i] end
  return names
end

local function inChunks(command, key, values, first, last)
  for from = first, last, chunk do call(command, key, unpack(values, from, math.min(from + chunk - 1, last))) end
end

local firstStream, lastStream = list()
local locks, held = keys('lock:', firstStream, lastStream), {}
for i, holder in ipairs(call('MGET', unpack(locks))) do
  if holder == token then held[#held + 1] = locks[i] end
end
if #held > 0 then call('DEL', unpack(held)) end
if #held < #locks then return 0 end

-- Before the rest, as the one write that a damaged key can fail.
inChunks('RPUSH', KEYS[2], ARGV, list())
if extra ~= '0' then redis.pcall('HINCRBY', KEYS[3], 'extra', extra) end

local firstMember, lastMember = list()
local firstSize = list()
local indexKeys = keys('w:', firstMember, lastMember)
local indexes = call('MGET', unpack(indexKeys))
call('DEL', unpack(indexKeys))
call('ZREM', KEYS[1], unpack(ARGV, firstMember, lastMember))
for i, index in ipairs(indexes) do
  -- Samples stored since the index was read stay in it, and their window gets a new deadline.
  local read = tonumber(ARGV[firstSize + i - 1])
  if index and #index > read then
    call('SET', indexKeys[i], string.sub(index, read + 1))
    call('ZADD', KEYS[1], nextDeadline, ARGV[firstMember + i - 1])
  end
end

local samples, n = {}, 0
for i = firstStream, lastStream do
  local stream, head, archive = ARGV[i], ARGV[at], ARGV[at + 1]
  at = at + 2
  local firstField, lastField = list()
  inChunks('HDEL', prefix .. 'h:' .. stream, ARGV, firstField, lastField)
  local keyPrefix = prefix .. 's:' .. stream .. ':'
  for field = firstField, lastField do
    n = n + 1
    samples[n] = keyPrefix .. ARGV[field]
  end

  call('SET', prefix .. 'recent:' .. stream, head, 'PX', historyTTL)
  if archive ~= '' then
    call('SET', prefix .. 'past:' .. stream, archive, 'PX', historyTTL)
  else
    call('PEXPIRE', prefix .. 'past:' .. stream, historyTTL)
  end
end
for from = 1, n, chunk do call('DEL', unpack(samples, from, math.min(from + chunk - 1, n))) end
return 1
