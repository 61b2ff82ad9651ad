#!lua flags=allow-oom
-- Deletes the keys of samples that have been counted. Like their writing, this is kept out of Redis's log, as their expiry would not be.
--
-- KEYS  due, which only places the script in a Cluster
-- ARGV  for each stream: what its samples' keys begin with, and their fields, each after its length in a byte
-- Returns 1.
redis.set_repl(redis.REPL_NONE)
local read, keys, n = struct.unpack, {}, 0
for i = 1, #ARGV, 2 do
  local prefix, fields, at, field = ARGV[i], ARGV[i + 1], 1, nil
  while at <= #fields do
    field, at = read('Bc0', fields, at)
    n = n + 1
    keys[n] = prefix .. field
  end
end
for from = 1, n, 2000 do redis.call('DEL', unpack(keys, from, math.min(from + 1999, n))) end
return 1
