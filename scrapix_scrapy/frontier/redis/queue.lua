-- A task's state changes in Redis, as in sqlite/queue.py. frontier.py lists the keys.
local JOB, METADATA, COUNTERS, MEMBERS, URLS, EVENTS, TASKS, QUEUE, DELAYED, LEASES, HOSTS, READY,
  PARKED, VARIANTS, WORKERS, LEDGER = unpack(KEYS)
local args = cjson.decode(ARGV[2])
local rules = args.rules
local ISOLATED, FREE, CHARGED = '0', '1', '2'
local FETCHING, READING, PROCESSED = 'f', 'r', 's'

local clock = call('TIME')
local now = tonumber(clock[1]) + tonumber(clock[2]) / 1e6

local job, stored = {}, {}
local fields = call('HGETALL', JOB)
-- 'steward' and 'facts_version' are the stored names of the leader and the metadata's version.
for at = 1, #fields, 2 do
  local name, value = fields[at], fields[at + 1]
  job[name] = name == 'steward' and value or tonumber(value) or value
  stored[name] = job[name]
end

local urls, tasks, leases, hosts = buffered(URLS), buffered(TASKS), buffered(LEASES), buffered(HOSTS)
local counters, new_events = {}, {}

local function count(name, amount) counters[name] = (counters[name] or 0) + amount end

local function save()
  local changed = {}
  for name, value in pairs(job) do
    if stored[name] ~= value then append(changed, name, value) end
  end
  call_with('HSET', JOB, changed)
  for _, hash in ipairs({urls, tasks, leases, hosts}) do hash.flush() end
  for name, amount in pairs(counters) do call('HINCRBY', COUNTERS, name, amount) end
  call_with('RPUSH', EVENTS, new_events)
  if #new_events > 0 and job.events > args.kept_events then
    call('LTRIM', EVENTS, -args.kept_events, -1)
  end
end

local function unfinished(status) return status == 'running' or status == 'paused' end
local function spent() return job.budget >= 0 and job.charged >= job.budget end
local function claimable() return spent() and job.queued_free or job.queued end

local function next_number()
  job.sequence = job.sequence + 1
  return job.sequence
end

local function set_metadata(metadata)
  for name, value in pairs(metadata) do call('HSET', METADATA, name, value) end
  if next(metadata) then job.facts_version = job.facts_version + 1 end
end

local function log(events)
  for _, event in ipairs(events) do append(new_events, event) end
  job.events = job.events + #events
end

-- The depth of a URL that was admitted, and the status of one that has an outcome.
local function get_url(key)
  local depth, status = (urls.get(key) or ''):match('^(%S*) ?(%S*)')
  return tonumber(depth), status ~= '' and status or nil
end

-- An outcome is {key, status, json}.
local function set_url(key, depth, outcome)
  local _, old_status = get_url(key)
  if old_status then count(old_status, -1) end
  if outcome then count(outcome[2], 1) end
  urls.set(key, (depth or '-') .. (outcome and ' ' .. outcome[2] .. ' ' .. outcome[3] or ''))
end

local function note(outcome)
  if not urls.get(outcome[1]) then set_url(outcome[1], nil, outcome) end
end

local function amend(outcome)
  local depth, status = get_url(outcome[1])
  if status or not depth then set_url(outcome[1], depth, outcome) end
end

local function get_task(key)
  local host, priority, free, deaths, payload = tasks.get(key):match('^(%S+) (%S+) (%d) (%d+) (.*)$')
  return {key = key, host = host, priority = tonumber(priority), free = tonumber(free),
    deaths = tonumber(deaths), payload = payload}
end

local function put_task(task)
  local parts = {task.host, task.priority, task.free, task.deaths, task.payload}
  tasks.set(task.key, table.concat(parts, ' '))
end

-- RocksDB, under Kvrocks, steps over every deleted member that a range begins with. So ranges begin
-- at a floor: `job.ready_floor` for READY, and each host's for its part of QUEUE.

-- A delay of -1 is one that no worker has told yet.
local function get_host(name)
  local next_at, delay, active, floor = (hosts.get(name) or '0 -1 0'):match('^(%S+) (%S+) (%S+) ?(%S*)$')
  return {name = name, next_at = tonumber(next_at), delay = tonumber(delay),
    active = tonumber(active), floor = floor}
end

local function store_host(host)
  local fields = string.format('%.6f %.6f %d %s', host.next_at, host.delay, host.active, host.floor)
  hosts.set(host.name, fields)
end

-- Each host's score in READY, as far as this call has written it.
local scores = {}

local function put_host(host)
  store_host(host)
  if scores[host.name] == host.next_at then return end
  scores[host.name] = host.next_at
  call('ZADD', READY, host.next_at, host.name)
  job.ready_floor = math.min(job.ready_floor or 0, math.floor(host.next_at))
end

local function set_unready(name)
  scores[name] = nil
  call('ZREM', READY, name)
end

local function ready_host(place)
  local found = call('ZRANGEBYSCORE', READY, job.ready_floor or 0, '+inf', 'WITHSCORES', 'LIMIT', place, 1)
  if place == 0 then job.ready_floor = math.floor(tonumber(found[2]) or now) end
  return found[1] and get_host(found[1])
end

-- A queued task is held whole in its member, which spares an entry in TASKS for each URL.
local function rank(task, depth)
  local lane = task.deaths >= args.isolate_after_deaths and ISOLATED or task.free == 1 and FREE or CHARGED
  local number, queue_order = next_number(), rules and rules.order
  if queue_order == 'fifo' then
    depth = 0
  elseif queue_order == 'lifo' then
    if depth > 0 then depth, number = 0, 999999999999 - number else depth = 1 end
  end
  local order = lane .. string.format('%06d%06d%012d', args.max_priority - task.priority, depth, number)
  local parts = {task.host, order .. task.key, task.free, task.deaths, task.payload}
  call('ZADD', QUEUE, 0, table.concat(parts, ' '))
  local host = get_host(task.host)
  if order < host.floor then
    host.floor = order
    store_host(host)
  end
  if not (scores[host.name] or call('ZSCORE', READY, host.name)) then put_host(host) end
end

local function rank_again(task)
  tasks.delete(task.key)
  rank(task, (get_url(task.key)))
end

local function unrank(member)
  call('ZREM', QUEUE, member)
  local host, order, free, deaths, payload = member:match('^(%S+) (%S+) (%d) (%d+) (.*)$')
  local task = {key = order:sub(26), host = host, priority = args.max_priority - order:sub(2, 7),
    free = tonumber(free), deaths = tonumber(deaths), payload = payload}
  put_task(task)
  return task
end

-- A new task is {key, host, depth, priority, free, payload, variant_of, outcome if refused}.
local function admit(new, again)
  local key, free = new[1], new[5]
  local depth, status = get_url(key)
  if depth then
    local shorter = new[3] < depth
    if not status then
      if shorter then set_url(key, new[3]) end
      return
    end
    if not again and not (shorter and rules.exact_depth) then return end
    free = 1
  elseif new[7] then
    if tonumber(call('HGET', VARIANTS, new[7]) or 0) >= rules.max_variants then
      note(new[8])
      count('variants_refused', 1)
      return
    end
    call('HINCRBY', VARIANTS, new[7], 1)
  end
  set_url(key, new[3])
  local task = {key = key, host = new[2], priority = new[4], free = free, deaths = 0, payload = new[6]}
  job.queued, job.queued_free = job.queued + 1, job.queued_free + free
  rank(task, new[3])
end

local function set_delay(name, delay)
  local host = get_host(name)
  if math.abs(host.delay - delay) > 1e-6 then
    host.delay, host.next_at = delay, math.max(host.next_at, now + delay)
    put_host(host)
  end
end

local function pause(name, seconds)
  local host = get_host(name)
  host.next_at = math.max(host.next_at, now + seconds)
  put_host(host)
end

local function parse_lease(text)
  local token, stage, worker = text:match('^(%d+) (%a) (.*)$')
  return tonumber(token), stage, worker
end

local function put_lease(key, token, stage, worker)
  leases.set(key, string.format('%d %s %s', token, stage, worker))
end

-- Returns the worker, if the lease is still valid.
local function free_slot(key, token)
  local its_token, stage, worker = parse_lease(leases.get(key) or '')
  if its_token ~= token then return false end
  if stage == FETCHING then
    put_lease(key, token, READING, worker)
    local host = get_host(get_task(key).host)
    host.active = host.active - 1
    put_host(host)
  end
  return worker
end

local function mark_processed(key, token)
  local worker = free_slot(key, token)
  if worker then put_lease(key, token, PROCESSED, worker) end
end

local function requeue(task, wait)
  if select(2, parse_lease(leases.get(task.key))) == PROCESSED then task.deaths = 0 end
  leases.delete(task.key)
  task.free = 1
  job.leased, job.queued, job.queued_free = job.leased - 1, job.queued + 1, job.queued_free + 1
  if wait <= 0 then return rank_again(task) end
  put_task(task)
  call('ZADD', DELAYED, now + wait, task.key)
end

local function retry(token, key, host, payload, wait)
  if free_slot(key, token) then
    local task = get_task(key)
    task.host, task.payload = host, payload
    requeue(task, wait)
  end
end

local function acknowledge(token, outcome, visited_depth, amounts, events)
  local key = outcome[1]
  if not free_slot(key, token) then return end
  for name, amount in pairs(amounts) do count(name, amount) end
  log(events)
  local depth = get_url(key)
  if rules.exact_depth and depth < visited_depth then return requeue(get_task(key), 0) end
  leases.delete(key)
  tasks.delete(key)
  job.leased = job.leased - 1
  set_url(key, depth, outcome)
end

local function take_back(worker, keep, died)
  leases.flush()
  local kept, lost, all = {}, {}, call('HGETALL', LEASES)
  for _, token in ipairs(keep) do kept[token] = true end
  for at = 1, #all, 2 do
    local token, _, holder = parse_lease(all[at + 1])
    if holder == worker and not kept[token] then append(lost, {token, all[at]}) end
  end
  table.sort(lost, function(first, second) return first[1] < second[1] end)
  for _, lease in ipairs(lost) do
    free_slot(lease[2], lease[1])
    local task = get_task(lease[2])
    task.deaths = task.deaths + (died and 1 or 0)
    requeue(task, 0)
  end
end

local function remove_worker(worker, died)
  take_back(worker, {}, died)
  call('SREM', MEMBERS, worker)
  call('ZREM', WORKERS, args.job .. ' ' .. worker)
  if job.steward == worker then job.steward = '' end
end

local function lease(worker, host, member, start)
  local task, token, delay = unrank(member), next_number(), math.max(host.delay, 0)
  put_lease(task.key, token, FETCHING, worker)
  local is_paced = not args.unpaced_hosts[host.name]
  local interval = is_paced and rules.interval or 0
  host.floor = member:sub(#host.name + 2, #host.name + 26)
  host.active, host.next_at = host.active + 1, is_paced and start + delay or 0
  put_host(host)
  job.queued, job.queued_free = job.queued - 1, job.queued_free - task.free
  job.leased = job.leased + 1
  if task.free == 0 and not task.payload:find('"kind":"sitemap"', 1, true) then
    job.charged = job.charged + 1
  end
  if interval > 0 then job.next_at = start + interval end
  return {task.key, (get_url(task.key)), task.payload, token, task.deaths, tostring(start - now),
    tostring(math.max(delay, interval)), call('HGET', LEDGER, task.key) or ''}
end

-- Returns the leases, the seconds until the next is due, and whether an isolated task waits.
local function claim(worker, workers)
  for _, key in ipairs(call('ZRANGEBYSCORE', DELAYED, '-inf', now)) do
    call('ZREM', DELAYED, key)
    rank_again(get_task(key))
  end
  local turn = tonumber(call('ZRANGE', DELAYED, 0, 0, 'WITHSCORES')[2])
  local given, held, share, passed_over = {}, args.fetching, math.ceil(rules.per_host / workers), 0
  if args.host_limit > 0 then share = math.min(share, args.host_limit) end
  while #given < args.want do
    local host = ready_host(passed_over)
    if not host then break end
    local name = host.name
    local first, last = '[' .. name .. ' ' .. host.floor, '(' .. name .. '!'
    local head = call('ZRANGEBYLEX', QUEUE, first, last, 'LIMIT', 0, 1)[1]
    local lane = head and head:sub(#name + 2, #name + 2)
    local start = args.unpaced_hosts[name] and now or math.max(now, host.next_at, job.next_at)
    if not head or host.active >= (host.delay < 0 and 1 or rules.per_host) then
      set_unready(name)
    elseif lane == CHARGED and spent() then
      set_unready(name)
      call('SADD', PARKED, name)
    elseif start > now + args.horizon then
      turn = math.min(start, turn or start)
      break
    elseif (held[name] or 0) >= share then
      passed_over = passed_over + 1
    elseif lane == ISOLATED and (#given > 0 or not args.holds_no_lease) then
      return given, nil, true
    else
      held[name] = (held[name] or 0) + 1
      given[#given + 1] = lease(worker, host, head, start)
      if lane == ISOLATED then break end
    end
  end
  return given, turn and turn - now, false
end
