-- What the scripts that keep the sets of streams share. Their first key is any of the namespace's.
local call, prefix = redis.call, KEYS[1]:match('^{.-}:')
local heard, silent = prefix .. 'heard', prefix .. 'silent'

-- channels returns the key of the streams of a stream's device. It is only an index, so a damaged one starts anew.
local function channels(stream)
  local key = prefix .. 'device:' .. stream:match('^[^:]*')
  local kind = call('TYPE', key).ok
  if kind ~= 'zset' and kind ~= 'none' then call('DEL', key) end
  return key
end

-- forget removes all that is kept of a silent stream, unless it has come back or has an open window.
local function forget(stream)
  if call('ZSCORE', heard, stream) or call('EXISTS', prefix .. 'h:' .. stream) == 1 then return false end
  call('HDEL', prefix .. 'clocks', stream)
  call('HDEL', prefix .. 'dating', stream)
  call('DEL', prefix .. 'summary:' .. stream, prefix .. 'history:' .. stream)
  call('ZREM', channels(stream), stream)
  call('ZREM', silent, stream)
  return true
end
