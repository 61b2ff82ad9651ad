#!lua
-- Stores a group commit: for each sample a key that expires, a field in its stream's hash, and a deadline for its window.
-- The keys are kept out of Redis's log, since closing needs only the hash. So a restart of Redis drops them.
--
-- KEYS  due, heard, clocks, dating, redated, units
-- ARGV  now, the index's search mark, then rows of texts, each text after its length in four bytes:
--         3  first keys that are due, to be expired with this sync: key
--         4  windows that the gateway takes to be new: deadline, member
--         5  the other live windows, which another gateway may just have closed: deadline, member
--         6  runs of samples that are not live: index, ids, deadline, member
--         7  samples: hash, field, record
--         8  the same samples: key, lostRate, deadline
--         9  streams that were heard: now, stream
--         10 clock offsets: stream, offset
--         11 dating records that change: stream, the record as it was, as it is to be; each '' for none
--         12 units: stream, unitId
--       and then how long such a change stays listed
-- Returns how long each run's index now is, and then the position, from 1, of each sample whose field its hash had already.
-- That is negative if the field has another reading. It fails with REDATED, and changes nothing, if a record is not as it was.
local call, read, due = redis.call, struct.unpack, KEYS[1]

-- inChunks runs a command on all the texts of some rows, as unpack fails on about 8,000 values.
local function inChunks(rows, ...)
  local at = 1
  while at <= #rows do
    local command = {...}
    for i = #command + 1, #command + 2000 do
      command[i], at = read('>I4c0', rows, at)
      if at > #rows then break end
    end
    call(unpack(command))
  end
end

local records, from = {}, 1
while from <= #ARGV[11] do
  local stream, was, record, following = read('>I4c0I4c0I4c0', ARGV[11], from)
  local stored = call('HGET', KEYS[4], stream) or ''
  if stored ~= was and stored ~= record then return redis.error_reply('REDATED by another gateway') end
  records[stream], from = record, following
end
for stream, record in pairs(records) do
  call('ZADD', KEYS[5], ARGV[1], stream)
  if record == '' then call('HDEL', KEYS[4], stream) else call('HSET', KEYS[4], stream, record) end
end
if from > 1 then
  call('ZREMRANGEBYSCORE', KEYS[5], '-inf', ARGV[1] - ARGV[13])
  call('PEXPIRE', KEYS[5], ARGV[13])
end

inChunks(ARGV[3], 'EXISTS')
-- Deadlines come first, so that an error leaves no sample without one.
inChunks(ARGV[4], 'ZADD', due, 'NX')
inChunks(ARGV[5], 'ZADD', due, 'NX')

local reply, rows, at = {}, ARGV[6], 1
while at <= #rows do
  local index, ids, deadline, member, following = read('>I4c0I4c0I4c0I4c0', rows, at)
  local opened, length = call('ZADD', due, 'NX', deadline, member), call('APPEND', index, ids)
  -- A new index of a window that was open: the first one is lost.
  if opened == 0 and length == #ids then call('APPEND', index, ARGV[2]) end
  reply[#reply + 1], at = length, following
end

-- reading returns a record's lostRate, extras and counts.
local function reading(record)
  return record:match('^[^|]*') .. (record:match('^[^|]*|[^|]*|[^|]*|[^|]*(|.*)') or '')
end

local position, transaction = 1, false
rows, at = ARGV[7], 1
while at <= #rows do
  local hash, field, record, following = read('>I4c0I4c0I4c0', rows, at)
  if call('HSETNX', hash, field, record) == 0 then
    local stored = call('HGET', hash, field)
    reply[#reply + 1] = (stored == record or reading(stored) == reading(record)) and position or -position
  elseif not transaction then
    -- A second write makes this a transaction in the log, by whose ends a torn tail is told from damage.
    transaction = call('HSET', hash, field, record)
  end
  position, at = position + 1, following
end

redis.set_repl(redis.REPL_NONE)
rows, at = ARGV[8], 1
while at <= #rows do
  local key, lostRate, deadline, following = read('>I4c0I4c0I4c0', rows, at)
  -- NX keeps the first copy, and keeps a repeat from putting off the window's expiry event.
  call('SET', key, lostRate, 'PXAT', deadline, 'NX')
  at = following
end
redis.set_repl(redis.REPL_ALL)

inChunks(ARGV[9], 'ZADD', KEYS[2])
inChunks(ARGV[10], 'HSET', KEYS[3])
inChunks(ARGV[12], 'HSET', KEYS[6])
return reply
