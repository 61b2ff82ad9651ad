#!lua flags=allow-oom
-- Records what became of some or all of a claim's jobs, and extends the lease on the rest.
-- A job that is already settled is left alone, so running it again is harmless.
-- ARGV: token, a letter for each job of the claim, then a delay in ms and an error for each
--       l, f or p. Letters: . still running, d done, r return untouched, l later,
--       f failed, p park.
-- Returns 1, or 0 if the token holds nothing any more.
local token, verdicts = ARGV[1], ARGV[2]
local claim = readClaim(token)
if not claim then return 0 end

local function fail(entry, verdict, delay, err)
  local job = read(idOf(entry))
  if job and verdict ~= 'l' then job.attempts = job.attempts + 1 end
  if verdict == 'p' or not job then return park(entry, job, err) end
  job.due, job.err, job.suspect = dueTime('after', delay), err, 0
  write(idOf(entry), job)
  enqueue(entry, job.due)
end

local done, arg, running, returned = {}, 3, false, false
for slot, entry in ipairs(claim.entries) do
  local verdict = verdicts:sub(slot, slot)
  if verdict == '.' then
    if entry then running = true end
  else
    claim.entries[slot] = false
    if verdict == 'd' then
      if entry then done[#done + 1] = entry end
    elseif verdict == 'r' then
      if entry then giveBack(entry) end
      returned = true
    else
      if entry then fail(entry, verdict, ARGV[arg], ARGV[arg + 1]) end
      arg, returned = arg + 2, true
    end
  end
end
forget(done)

if running then
  redis.call('HSET', claims, token, cmsgpack.pack(claim))
  extend(token)
else
  endClaim(token)
end
if returned then wake() end
return 1
