-- Replaces or removes duplicate-detection records.
-- KEYS: records (key -> its buckets and record), members (bucket -> its keys), format 1's records.
-- ARGV: 'remove', then each key and its format 1 spelling; or 'file', key, record, the key's
-- format 1 spelling or '', the two capacities, and each bucket followed by its overflow buckets.
-- Keys are 12 bytes and buckets 6, stored end to end. A record's buckets follow their count.
local RECORDS, MEMBERS, OLD_RECORDS = unpack(KEYS)
local call = redis.call

local function pieces(joined, size)
  local list = {}
  for at = 1, #(joined or ''), size do list[#list + 1] = joined:sub(at, at + size - 1) end
  return list
end

local function split(stored)
  local last = 2 + 6 * (256 * stored:byte(1) + stored:byte(2))
  return stored:sub(3, last), stored:sub(last + 1)
end

local function remove_record(key)
  local stored = call('HGET', RECORDS, key)
  if not stored then return end
  for _, bucket in ipairs(pieces(split(stored), 6)) do
    local others = {}
    for _, member in ipairs(pieces(call('HGET', MEMBERS, bucket), 12)) do
      if member ~= key then others[#others + 1] = member end
    end
    if #others > 0 then
      call('HSET', MEMBERS, bucket, table.concat(others))
    else
      call('HDEL', MEMBERS, bucket)
    end
  end
  call('HDEL', RECORDS, key)
end

if ARGV[1] == 'remove' then
  for at = 2, #ARGV, 2 do
    remove_record(ARGV[at])
    call('HDEL', OLD_RECORDS, ARGV[at + 1])
  end
  return {}
end

local key, capacity, overflow_capacity = ARGV[2], tonumber(ARGV[5]), tonumber(ARGV[6])
if ARGV[4] ~= '' and call('HDEL', OLD_RECORDS, ARGV[4]) == 0 then return {} end
remove_record(key)

local found, seen, listed_in, changes = {}, {}, {}, {}
for group = 7, #ARGV do
  local buckets = pieces(ARGV[group], 6)
  local lists = call('HMGET', MEMBERS, unpack(buckets))
  local is_full = #(lists[1] or '') >= 12 * capacity
  for at, bucket in ipairs(buckets) do
    local joined = lists[at] or ''
    for _, member in ipairs(pieces(joined, 12)) do
      if not seen[member] then
        seen[member] = true
        found[#found + 1] = {member, (select(2, split(call('HGET', RECORDS, member))))}
      end
    end
    if (at > 1) == is_full and #joined < 12 * overflow_capacity then
      listed_in[#listed_in + 1] = bucket
      changes[#changes + 1] = bucket
      changes[#changes + 1] = joined .. key
    end
  end
end
if #changes > 0 then call('HSET', MEMBERS, unpack(changes)) end
local count = string.char(math.floor(#listed_in / 256), #listed_in % 256)
call('HSET', RECORDS, key, count .. table.concat(listed_in) .. ARGV[3])
return found
