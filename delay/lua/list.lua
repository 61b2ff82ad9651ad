#!lua flags=no-writes
-- Reads a page of the jobs in one state.
-- ARGV: state, jobs to skip, most jobs, most bytes (the job that passes it is the last).
-- Returns {id, record, id, record, ...}.
local state, skip, left, bytesLeft = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local reply = {}

local function emit(id)
  if left == 0 or bytesLeft <= 0 then return end
  local record = redis.call('HGET', jobs, id) or ''
  reply[#reply + 1] = id
  reply[#reply + 1] = record
  left, bytesLeft = left - 1, bytesLeft - #record
end

local function page(key)
  local members = left > 0 and redis.call('ZRANGE', key, skip, skip + left - 1) or {}
  skip = math.max(skip - redis.call('ZCARD', key), 0)
  return ipairs(members)
end

if state == 'parked' then
  for _, id in page(parked) do emit(id) end
elseif state == 'waiting' then
  for _, entry in page(ready) do emit(idOf(entry)) end
  for _, entry in page(delayed) do emit(idOf(entry)) end
else
  local tokens = redis.call('ZRANGE', leases, 0, -1)
  table.sort(tokens) -- renewals would otherwise reorder the pages
  for _, token in ipairs(tokens) do
    for _, entry in ipairs((readClaim(token) or {entries = {}}).entries) do
      if entry and skip > 0 then
        skip = skip - 1
      elseif entry then
        emit(idOf(entry))
      end
    end
  end
end
return reply
