#!lua flags=allow-oom
-- Moves the newest unconfirmed entries back to the head of the list, where they keep their order.
-- It takes the lock from any holder, who counts entries from that head, and releases it when done.
-- ARGV  the lock's value, its TTL, greatest age in ms
-- Returns {items moved, 1 if there are more}.
local since, moved = now() - ARGV[3], 0
for _ = 1, 200 do
  local newest = redis.call('LINDEX', unconfirmed, -1)
  if not newest or sentAt(newest) < since then
    if moved > 0 or redis.call('GET', lock) == ARGV[1] then redis.call('DEL', lock) end
    return {moved, 0}
  end
  local entry = newest:sub(STAMP + 1)
  redis.call('LPUSH', list, entry)
  redis.call('SET', lock, ARGV[1], 'PX', ARGV[2])
  unkeep('RPOP')
  recount(list, 'extra', itemsIn(entry) - 1)
  moved = moved + itemsIn(entry)
end
return {moved, 1}
