-- Replaces or removes duplicate-detection records.
-- KEYS: records (key -> record), filings (key -> its buckets), buckets (bucket -> its keys).
-- ARGV: 'file', key, record, buckets, capacity; or 'remove', key...
-- Keys are 16 bytes and buckets 8, stored end to end.
local records, filings, buckets = KEYS[1], KEYS[2], KEYS[3]

local function pieces(joined, size)
  local list = {}
  for at = 1, #(joined or ''), size do list[#list + 1] = joined:sub(at, at + size - 1) end
  return list
end

local function remove_record(key)
  for _, bucket in ipairs(pieces(redis.call('HGET', filings, key), 8)) do
    local others = {}
    for _, member in ipairs(pieces(redis.call('HGET', buckets, bucket), 16)) do
      if member ~= key then others[#others + 1] = member end
    end
    if #others > 0 then
      redis.call('HSET', buckets, bucket, table.concat(others))
    else
      redis.call('HDEL', buckets, bucket)
    end
  end
  redis.call('HDEL', filings, key)
  redis.call('HDEL', records, key)
end

if ARGV[1] == 'remove' then
  for at = 2, #ARGV do remove_record(ARGV[at]) end
  return {}
end

local key, found, seen = ARGV[2], {}, {}
remove_record(key)
seen[key] = true
for _, bucket in ipairs(pieces(ARGV[4], 8)) do
  local joined = redis.call('HGET', buckets, bucket) or ''
  local members = pieces(joined, 16)
  for _, member in ipairs(members) do
    if not seen[member] then
      seen[member] = true
      found[#found + 1] = {member, redis.call('HGET', records, member)}
    end
  end
  if #members < tonumber(ARGV[5]) then redis.call('HSET', buckets, bucket, joined .. key) end
end
redis.call('HSET', records, key, ARGV[3])
redis.call('HSET', filings, key, ARGV[4])
return found
