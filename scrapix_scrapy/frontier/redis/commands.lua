-- The methods of the frontier, on top of queue.lua. ARGV: the method's name, its arguments as JSON.
local commands = {}

function commands.open()
  if not job.status then
    job = {status = 'running', step = 'seed', step_due = 1, steward = '', charged = 0, queued = 0,
      queued_free = 0, leased = 0, next_at = 0, sequence = 0, facts_version = 0, events = 0}
  end
  if job.budget ~= args.budget then
    job.budget = args.budget
    for _, name in ipairs(call('SMEMBERS', PARKED)) do put_host(get_host(name)) end
    call('DEL', PARKED)
  end
  return 1
end

local function apply_request()
  set_metadata(args.metadata)
  local queued_before = job.queued
  for _, task in ipairs(args.admit) do admit(task) end
  local admitted = job.queued - queued_before
  for _, task in ipairs(args.readmit) do admit(task, true) end
  for _, outcome in ipairs(args.notes) do note(outcome) end
  for host, delay in pairs(args.delays) do set_delay(host, delay) end
  for host, seconds in pairs(args.pauses) do pause(host, seconds) end
  for _, fetched in ipairs(args.fetched) do free_slot(unpack(fetched)) end
  for _, processed in ipairs(args.processed) do mark_processed(unpack(processed)) end
  for _, again in ipairs(args.retries) do retry(unpack(again)) end
  for _, ack in ipairs(args.acks) do acknowledge(unpack(ack)) end
  log(args.events)
  return admitted
end

-- Returns the scalar reply as JSON, the leases, and the metadata if they changed.
function commands.sync()
  local worker, reply = args.worker, {status = job.status}
  if not unfinished(job.status) then return {cjson.encode(reply), {}} end
  call('ZREMRANGEBYSCORE', WORKERS, '-inf', now)
  local latest = call('ZRANGE', WORKERS, -1, -1, 'WITHSCORES')
  local holder = latest[1] and latest[1]:match('^%S+')
  if holder and holder ~= args.job then
    reply.blocked_by = {holder, tonumber(latest[2])}
    return {cjson.encode(reply), {}}
  end
  reply.rejoined = call('SADD', MEMBERS, worker) == 1
  call('ZADD', WORKERS, now + rules.lease_seconds, args.job .. ' ' .. worker)
  for _, other in ipairs(call('SMEMBERS', MEMBERS)) do
    if not call('ZSCORE', WORKERS, args.job .. ' ' .. other) then remove_worker(other, true) end
  end
  reply.admitted = apply_request()

  local given = {}
  if job.status == 'running' then
    if job.leased == 0 and claimable() == 0 and not args.seeding then job.step_due = 1 end
    if job.step_due == 0 then
      given, reply.wait, reply.drain = claim(worker, call('SCARD', MEMBERS))
    elseif job.steward == '' and (job.step == 'seed' or not args.seeding) then
      job.steward = worker
    end
  end
  reply.step = job.steward == worker and job.step or nil
  reply.metadata_version, reply.queued = job.facts_version, claimable()
  local metadata = job.facts_version ~= args.metadata_version and call('HGETALL', METADATA) or nil
  return {cjson.encode(reply), given, metadata}
end

function commands.update_as_leader()
  if job.steward ~= args.worker or not unfinished(job.status) then return 0 end
  set_metadata(args.metadata)
  for _, task in ipairs(args.admit) do admit(task) end
  for _, task in ipairs(args.readmit) do admit(task, true) end
  for _, outcome in ipairs(args.amend) do amend(outcome) end
  if args.finish == 'failed' or (args.finish ~= '' and job.leased == 0 and claimable() == 0) then
    job.status = args.finish
    set_metadata(args.closing_metadata)
    log(args.closing_events)
  end
  if args.step_done or args.finish ~= '' then job.step, job.step_due, job.steward = 'review', 0, '' end
  return 1
end

function commands.reserve()
  if not unfinished(job.status) then return '0' end
  local host = get_host(args.host)
  local wait = math.max(host.next_at, job.next_at, now) - now
  if wait <= args.within then
    pause(args.host, wait + math.max(args.delay, host.delay))
    if args.interval > 0 then job.next_at = now + wait + args.interval end
  end
  return tostring(wait)
end

function commands.release()
  take_back(args.worker, args.keep, false)
  return 1
end

function commands.leave()
  remove_worker(args.worker, args.died)
  return 1
end

function commands.set_status()
  if not args.allowed_from[job.status] then return 0 end
  if args.again then job.step, job.step_due, job.steward = 'seed', 1, '' end
  job.status = args.status
  set_metadata(args.metadata)
  log(args.events)
  return 1
end

function commands.state()
  return {job.status, job.charged, job.queued, job.leased, call('HGETALL', COUNTERS),
    call('HGETALL', METADATA), call('ZRANGEBYSCORE', WORKERS, now, '+inf'), job.events, job.budget}
end

-- Returns the id of the first event, and the events.
function commands.events()
  local dropped = job.events - call('LLEN', EVENTS)
  local first = math.max(args.after - dropped, 0)
  return {dropped + first + 1, call('LRANGE', EVENTS, first, first + args.limit - 1)}
end

function commands.drop()
  if unfinished(job.status) then return 0 end
  call('UNLINK', TASKS, QUEUE, DELAYED, LEASES, HOSTS, READY, PARKED, VARIANTS)
  job.queued, job.queued_free, job.leased = 0, 0, 0
  if args.details then call('UNLINK', URLS, EVENTS) end
  if args.record then
    call('UNLINK', JOB, METADATA, COUNTERS, MEMBERS)
    job = {}
  end
  return 1
end

if not job.status and ARGV[1] ~= 'open' then return nil end
local reply = commands[ARGV[1]]()
save()
return reply
