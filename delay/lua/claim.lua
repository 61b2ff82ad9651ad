#!lua flags=allow-oom
-- Takes back the jobs of lapsed leases, then leases due jobs to a token.
-- Run again with the same token, it returns the same jobs.
-- ARGV: token, most jobs, most bytes (the job that passes it is the last), how many of the
--       jobs go straight to a handler, limit on attempts (0 for none).
-- Returns {microseconds until there is more to do or -1, id, record, id, record, ...}.
local token, most, bytesLeft = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local started, limit = tonumber(ARGV[4]), tonumber(ARGV[5])
local LAPSED = 'the worker stopped renewing its lease'

-- A lapse counts as an attempt only for jobs known to have started. The rest become suspects:
-- next time they go straight to a handler, so a job that kills its process still reaches its
-- limit, and the jobs claimed along with it do not.
local function takeBack(claim)
  for slot, entry in ipairs(claim.entries) do
    local job = entry and read(idOf(entry))
    if job then
      job.suspect = 1
      if slot <= claim.started then job.attempts, job.err = job.attempts + 1, LAPSED end
      if claim.limit > 0 and slot <= claim.started and job.attempts >= claim.limit then
        park(entry, job, LAPSED)
      else
        write(idOf(entry), job)
        redis.call('ZADD', ready, job.due, entry)
      end
    elseif entry then
      giveBack(entry)
    end
  end
end

local function checkLeases()
  -- A deadline more than a lease away means that the clock was stepped back.
  local last = redis.call('ZRANGE', leases, -1, -1, 'WITHSCORES')
  if not last[1] then return end
  if tonumber(last[2]) > now + leaseOf(last[1]) then
    for _, holder in ipairs(redis.call('ZRANGE', leases, 0, -1)) do
      redis.call('ZADD', leases, 'LT', now + leaseOf(holder), holder)
    end
  end
  for _, holder in ipairs(redis.call('ZRANGE', leases, '-inf', now, 'BYSCORE', 'LIMIT', 0, 4)) do
    -- It may be Redis that was away, so a holder first gets a fifth of a lease to come back.
    if redis.call('HSETNX', claims, holder .. ':overdue', 1) == 1 then
      redis.call('ZADD', leases, now + math.ceil(leaseOf(holder) / 5), holder)
    else
      takeBack(readClaim(holder) or {entries = {}})
      endClaim(holder)
      wake()
    end
  end
end

local function firstScore(key)
  return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) or math.huge
end

local reply, entries = {0}, {}

-- take moves entries from the front of a set into the claim, and says whether there is room left.
local function take(key, upTo)
  local before, room = #entries, true
  local count = before
  for _, entry in ipairs(redis.call('ZRANGE', key, '-inf', upTo, 'BYSCORE', 'LIMIT', 0, most - before)) do
    local id = entry:sub(15)
    local record = redis.call('HGET', jobs, id) or ''
    if limit > 0 and count >= started and record:byte(HEADER_SIZE - 2) == 1 then
      room = false
      break
    end
    count, bytesLeft = count + 1, bytesLeft - #record
    entries[count], reply[2 * count], reply[2 * count + 1] = entry, id, record
    if count == most or bytesLeft <= 0 then
      room = false
      break
    end
  end
  if count > before then redis.call('ZREMRANGEBYRANK', key, 0, count - before - 1) end
  return room
end

local repeated = readClaim(token)
if repeated then
  for _, entry in ipairs(repeated.entries) do
    if entry then
      reply[#reply + 1] = idOf(entry)
      reply[#reply + 1] = redis.call('HGET', jobs, idOf(entry)) or ''
    end
  end
  extend(token)
  return reply
end

checkLeases()
if redis.call('EXISTS', paused) == 1 then return {-1} end

-- The set whose first job has been due longer goes first, so neither starves the other.
local room
if firstScore(ready) <= firstScore(delayed) then
  room = take(ready, '+inf') and take(delayed, now)
else
  room = take(delayed, now) and take(ready, '+inf')
end
if room then
  local soonest = math.min(firstScore(delayed), firstScore(leases))
  reply[1] = soonest == math.huge and -1 or math.ceil(math.min(math.max(soonest - exact, 0), 1e6) * 1000)
end
if #entries > 0 then
  redis.call('HSET', claims, token, cmsgpack.pack({entries = entries, started = started, limit = limit}))
  redis.call('ZADD', leases, now + leaseOf(token), token)
end
return reply
