#!lua flags=allow-oom
-- Names a namespace's site, and marks its format and its id.
--
-- KEYS  format, site, id
-- ARGV  format version, the site's name or '' to keep it, the name for a site that has none, an id for a namespace that has none
-- Returns the name that it had, or else the one that it has now; and its id.
local before, name, id = redis.call('GET', KEYS[2]), ARGV[2], redis.call('GET', KEYS[3]) or ARGV[4]
if name == '' then name = before or ARGV[3] end
redis.call('MSET', KEYS[2], name, KEYS[3], id, KEYS[1], ARGV[1])
return {before or name, id}
