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

-- remove takes a stream that is not among the heard out of all other sets.
local function remove(stream)
  for _, hash in ipairs({'clocks', 'dating', 'units'}) do call('HDEL', prefix .. hash, stream) end
  call('ZREM', channels(stream), stream)
  call('ZREM', silent, stream)
end

-- forget removes all that is kept of a silent stream, unless it is listed, has come back or has an open window.
local function forget(stream)
  if call('HEXISTS', prefix .. 'listed', stream) == 1 or call('ZSCORE', heard, stream) or call('EXISTS', prefix .. 'h:' .. stream) == 1 then
    return false
  end
  call('DEL', prefix .. 'summary:' .. stream, prefix .. 'history:' .. stream)
  remove(stream)
  return true
end
