#!lua flags=allow-oom
-- Extends a lease.
-- ARGV: token.
-- Returns 1, or 0 if the token holds nothing any more.
if redis.call('HEXISTS', claims, ARGV[1]) == 0 then return 0 end
extend(ARGV[1])
return 1
