#!lua flags=allow-oom
-- Gives back whatever a token holds: for a claim whose reply never came.
-- ARGV: token.
-- Returns 1, or 0 if the token held nothing.
local claim = readClaim(ARGV[1])
if not claim then return 0 end
for _, entry in ipairs(claim.entries) do
  if entry then giveBack(entry) end
end
endClaim(ARGV[1])
wake()
return 1
