#!lua flags=no-writes
-- Asks whether the user may run some commands. It runs none of them.
--
-- KEYS  a key of the namespace
-- ARGV  commands with their arguments, as words in which KEY stands for that key
-- Returns the names of those that are refused.
local refused = {}
for _, line in ipairs(ARGV) do
  local words = {}
  for word in line:gmatch('%S+') do words[#words + 1] = word == 'KEY' and KEYS[1] or word end
  local known, allowed = pcall(redis.acl_check_cmd, unpack(words))
  if not (known and allowed) then refused[#refused + 1] = words[1] end
end
return refused
