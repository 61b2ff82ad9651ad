#!lua flags=allow-oom
-- Names a namespace's site and marks its format.
--
-- KEYS  format, site
-- ARGV  format version, the site's name or '' to keep it, the name for a site that has none
-- Returns the name that it had, or else the one that it has now.
local before, name = redis.call('GET', KEYS[2]), ARGV[2]
if name == '' then name = before or ARGV[3] end
redis.call('MSET', KEYS[2], name, KEYS[1], ARGV[1])
return before or name
