-- Put ahead of every script: the keys, and how entries are counted.
local list        = KEYS[1]  -- list of entries, each an item or a batch
local lock        = KEYS[2]  -- string: "<token>:<entries that its holder has removed>"
local unconfirmed = KEYS[3]  -- list of "<when it was sent, 13 digits><entry>"
local counts      = KEYS[4]  -- hash: `extra` items beyond one an entry; `unconfirmed` items and their `bytes`
local STAMP = 13

-- itemsIn reads the header that entry.go writes.
local function itemsIn(entry)
  if #entry < 20 or entry:sub(1, 4) ~= 'P*M\24' then return 1 end
  return math.max(struct.unpack('<I4', entry, 9), 1)
end

local function count(field)
  return tonumber(redis.call('HGET', counts, field)) or 0
end

-- recount changes a count of what key holds. It starts afresh when key is empty, so damage does not last.
local function recount(key, field, change)
  local value = count(field) + change
  if value <= 0 or redis.call('LLEN', key) == 0 then
    redis.call('HDEL', counts, field)
  elseif change ~= 0 then
    redis.call('HSET', counts, field, string.format('%.0f', value))
  end
end

local function now()
  local clock = redis.call('TIME')
  return clock[1] * 1000 + math.floor(clock[2] / 1000)
end

local function sentAt(kept)
  return tonumber(kept:sub(1, STAMP)) or 0
end

-- unkeep removes the unconfirmed entry at the end that pop takes from.
local function unkeep(pop)
  local kept = redis.call(pop, unconfirmed)
  recount(unconfirmed, 'unconfirmed', -itemsIn(kept:sub(STAMP + 1)))
  recount(unconfirmed, 'bytes', -#kept)
end
