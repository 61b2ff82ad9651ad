-- Put after common.lua in every script but add.lua, which is kept light: the steps they share.

local function idOf(entry)
  return entry:sub(15)
end

-- inChunks runs a command over a list too long for one unpack.
local function inChunks(command, key, list)
  for i = 1, #list, 1000 do
    redis.call(command, key, unpack(list, i, math.min(i + 999, #list)))
  end
end

-- read returns a job, or nil if its record is missing or damaged.
local function read(id)
  local record = redis.call('HGET', jobs, id)
  if not record or #record < HEADER_SIZE then return nil end
  local format, addedHigh, addedLow, dueHigh, dueLow, attempts, suspect, size = struct.unpack(HEADER, record)
  local added = addedHigh * LOW + addedLow
  if format == FORMAT and #record >= HEADER_SIZE + size and added < 1e13 then
    return {
      added = added, due = dueHigh * LOW + dueLow, attempts = attempts, suspect = suspect,
      err = record:sub(HEADER_SIZE + 1, HEADER_SIZE + size),
      payload = record:sub(HEADER_SIZE + size + 1),
    }
  end
end

local function write(id, job)
  local head = header(job.added, job.due, job.attempts, job.suspect, #job.err)
  redis.call('HSET', jobs, id, head .. job.err .. job.payload)
end

local function enqueue(entry, due)
  redis.call('ZADD', due <= now and ready or delayed, due, entry)
end

-- dequeue takes a job out of the waiting sets, and returns its entry if it was there.
local function dequeue(id, job)
  local entry = stamp(job.added) .. id
  if redis.call('ZREM', delayed, entry) == 1 or redis.call('ZREM', ready, entry) == 1 then
    return entry
  end
end

-- giveBack returns a claimed job, untouched, to its place in the line.
local function giveBack(entry)
  local job = read(idOf(entry))
  redis.call('ZADD', ready, job and job.due or now, entry)
end

-- weigh sets the weight of an unfinished job. A weight of 1 is not stored.
local function weigh(id, weight)
  local change = weight - 1 - (tonumber(redis.call('HGET', weights, id)) or 0)
  if change == 0 then return end
  for _, field in ipairs({id, ''}) do
    if redis.call('HINCRBY', weights, field, change) <= 0 then redis.call('HDEL', weights, field) end
  end
end

-- park sets a claimed job aside. A damaged record stays as it is, so that it can be looked at
-- and is never run; a missing one becomes an empty one, which counts as damaged.
local function park(entry, job, err)
  if job then
    job.suspect, job.err = 0, err
    write(idOf(entry), job)
  else
    redis.call('HSETNX', jobs, idOf(entry), '')
  end
  redis.call('ZADD', parked, now, idOf(entry))
  countAges(entry, -1)
  weigh(idOf(entry), 1)
end

-- forget deletes the jobs of entries that are no longer in any set or claim.
local function forget(entries)
  local ids, seconds = {}, {}
  for i, entry in ipairs(entries) do
    local second = entry:sub(1, 10)
    ids[i], seconds[second] = entry:sub(15), (seconds[second] or 0) + 1
  end
  inChunks('HDEL', jobs, ids)
  if redis.call('EXISTS', weights) == 1 then
    for _, id in ipairs(ids) do weigh(id, 1) end
  end
  for second, n in pairs(seconds) do countAges(second, -n) end
end

-- A claim is {entries, started, limit}: its jobs (false once settled), how many of them
-- went straight to a handler, and the holder's limit on attempts (0 for none).
local function readClaim(token)
  local packed = redis.call('HGET', claims, token)
  if not packed then return nil end
  local ok, claim = pcall(cmsgpack.unpack, packed)
  if ok and type(claim) == 'table' and type(claim.entries) == 'table' then return claim end
end

local function endClaim(token)
  redis.call('HDEL', claims, token, token .. ':overdue')
  redis.call('ZREM', leases, token)
end

-- A token is "<lease in ms>:<random>", so that every worker knows its holder's lease.
local function leaseOf(token)
  return tonumber(token:match('^%d+')) or 0
end

local function extend(token)
  redis.call('ZADD', leases, now + leaseOf(token), token)
  redis.call('HDEL', claims, token .. ':overdue')
end
