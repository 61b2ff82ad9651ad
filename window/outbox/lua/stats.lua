#!lua flags=no-writes
-- Returns {items on the list, unconfirmed items, their bytes, the first entry or, of a batch, its header}.
local entries, first = redis.call('LLEN', list), redis.call('LINDEX', list, 0) or ''
if itemsIn(first) > 1 then first = first:sub(1, 20) end
return {entries > 0 and entries + count('extra') or 0, count('unconfirmed'), count('bytes'), first}
