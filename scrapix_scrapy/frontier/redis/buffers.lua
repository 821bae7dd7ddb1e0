-- Fewer commands for the same changes, since each costs Kvrocks a look-up in RocksDB.
local call = redis.call
-- Lua's `unpack` takes no more than about 8,000 values.
local AT_ONCE = 1000

local function append(list, ...)
  for _, value in ipairs({...}) do list[#list + 1] = value end
end

local function call_with(command, key, values)
  for at = 1, #values, AT_ONCE do
    call(command, key, unpack(values, at, math.min(at + AT_ONCE - 1, #values)))
  end
end

-- A hash that reads each field once, and writes nothing until it is flushed. A missing field is false.
local function buffered(key)
  local hash, values, changed = {}, {}, {}

  function hash.get(field)
    if values[field] == nil then values[field] = call('HGET', key, field) or false end
    return values[field]
  end

  function hash.set(field, value) values[field], changed[field] = tostring(value), true end

  function hash.delete(field) values[field], changed[field] = false, true end

  function hash.flush()
    local written, deleted = {}, {}
    for field in pairs(changed) do
      if values[field] then append(written, field, values[field]) else append(deleted, field) end
    end
    call_with('HSET', key, written)
    call_with('HDEL', key, deleted)
    changed = {}
  end

  return hash
end

