-- Put ahead of every script: the keys, the clock and the record format.
--
-- A job is a record in `jobs` and an entry in exactly one of `ready`, `delayed`,
-- a claim or `parked`. A parked job's entry is its id. Any other entry is
-- "<added, 13 digits>:<id>", so that `ages` stays right if a record is damaged.
local jobs    = KEYS[1]  -- hash: id -> record
local ready   = KEYS[2]  -- sorted set: entry -> due; runs whatever the clock says
local delayed = KEYS[3]  -- sorted set: entry -> due
local ages    = KEYS[4]  -- sorted set: second -> when its first job was added
local counts  = KEYS[5]  -- hash: second -> unfinished jobs added in it
local parked  = KEYS[6]  -- sorted set: id -> when it was parked
local leases  = KEYS[7]  -- sorted set: token -> deadline
local claims  = KEYS[8]  -- hash: token -> claim, and "<token>:overdue" -> 1
local paused  = KEYS[9]  -- string, present while paused
local weights = KEYS[10] -- hash: id -> an unfinished job's weight less one, and '' -> their sum

-- Times are epoch milliseconds. `exact` keeps the fraction.
local clock = redis.call('TIME')
local exact = clock[1] * 1000 + clock[2] / 1000
local now = math.floor(exact)

-- A record is this header, the last error and the payload. record.go reads it too.
-- Fields: format, added, due, attempts, suspect (see claim.lua), error length.
-- A time takes six bytes, in two parts because a 32-bit Redis packs no more than four.
local HEADER, HEADER_SIZE, FORMAT, LOW = '>BI2I4I2I4I4BI2', 20, 1, 2 ^ 32

local function header(added, due, attempts, suspect, errorSize)
  return struct.pack(HEADER, FORMAT, added / LOW, added % LOW, due / LOW, due % LOW, attempts, suspect, errorSize)
end

local function stamp(added)
  return string.format('%013.0f:', added)
end

-- dueTime turns "after" or "at" and milliseconds into a time, rounded up so that no job is early.
local function dueTime(kind, ms)
  ms = tonumber(ms)
  if kind == 'at' then return ms end
  if ms == 0 then return now end
  return math.ceil(exact) + ms
end

-- countAges adds n, which may be negative, to the unfinished jobs of an entry's second.
local function countAges(entry, n)
  local second = entry:sub(1, 10)
  local count = redis.call('HINCRBY', counts, second, n)
  if count <= 0 then
    redis.call('HDEL', counts, second)
    redis.call('ZREM', ages, second)
  elseif count == n then
    redis.call('ZADD', ages, entry:sub(1, 13), second)
  end
end

-- wake tells sleeping workers to look. They also poll, so a refusal by an ACL is no failure.
local function wake()
  redis.pcall('PUBLISH', ready, '')
end
