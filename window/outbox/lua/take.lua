#!lua flags=allow-oom
-- Locks a list and reads its oldest entries that the holder has not read yet. They stay on it.
-- ARGV  the lock's value, its TTL, entries to skip, items wanted (the entry that passes it is the last),
--       1 if the lock may be taken
-- Returns the entries, or nil if the lock is not ours.
local value, at, wanted = ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[4])
local holder = redis.call('GET', lock)
if holder ~= value and (holder or ARGV[5] ~= '1') then return nil end

local entries = {}
while wanted > 0 do
  -- Pages grow, as the entries may be a few large batches or many single items.
  local page = redis.call('LRANGE', list, at + #entries, at + 2 * #entries + 1)
  if #page == 0 then break end
  for _, entry in ipairs(page) do
    if wanted > 0 then entries[#entries + 1], wanted = entry, wanted - itemsIn(entry) end
  end
end
-- Kept out of Redis's log, to save a sync. After a restart of Redis the entries are sent again.
redis.set_repl(redis.REPL_NONE)
if #entries > 0 and not holder then redis.call('SET', lock, value, 'PX', ARGV[2]) end
return entries
