-- One decision over a scope's budgets. KEYS holds a document and a set of leases for each of them.
-- It adds, compares and keeps the newest; every floor and ceiling comes from Java. See docs/redis.md.
local TOKENS_SETTLED = 8
local WAITER_MS = 300

local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local take = request.take
local verdict = 'granted'
local docs, leases = {}, {}

local function load(key)
  local readable, doc = pcall(cjson.decode, redis.call('GET', key) or '')
  if readable and type(doc) == 'table' and doc.epoch and doc.totals and doc.parts and doc.waiters then
    return doc
  end
  return { epoch = time[1] .. '.' .. time[2], totals = { 0, 0, 0, 0, 0, 0, 0, 0 }, parts = {}, waiters = {} }
end

local function add(doc, amounts)
  for place, amount in ipairs(amounts) do
    doc.totals[place] = doc.totals[place] + amount
  end
  for _, part in pairs(doc.parts) do
    if part.unit then
      part.used = part.used + amounts[part.unit + 1] + (part.settles and amounts[TOKENS_SETTLED] or 0)
    end
  end
end

local function merge(doc, asked)
  add(doc, asked.book)
  for key, id in pairs(asked.drop) do
    if doc.parts[key] and (asked.reset or doc.parts[key].id == id) then
      doc.parts[key] = nil
    end
  end
  for key, part in pairs(asked.put) do
    local old = doc.parts[key]
    -- A pause is cut short only by someone who has lifted it.
    local shortens = old and old.ends and part.ends < old.ends and part.lifted < old.set
    if not old or (part.at > 0 and part.at >= old.at and not shortens) then
      if part.unit then
        part.used = old and old.used or doc.totals[part.unit + 1] + part.used
      end
      doc.parts[key] = part
    end
  end
  for key, amount in pairs(asked.owed) do
    if doc.parts[key] then
      doc.parts[key].used = doc.parts[key].used + amount
    end
  end
end

-- Free slots go to those that were turned away first, and to urgent ones before all others.
local function hasSlot(doc, free)
  local own = doc.waiters[request.waiter] or { since = now }
  own.seen, own.urgent = now, take.urgent
  for name, other in pairs(doc.waiters) do
    if other.seen < now - WAITER_MS then
      doc.waiters[name] = nil
    elseif name ~= request.waiter
        and ((other.urgent and not own.urgent) or (other.urgent == own.urgent and other.since < own.since)) then
      free = free - 1
    end
  end
  doc.waiters[request.waiter] = free < 1 and own or nil
  return free >= 1
end

for i, asked in ipairs(request.budgets) do
  local doc, slots = load(KEYS[2 * i - 1]), KEYS[2 * i]
  docs[i] = doc
  redis.call('ZREMRANGEBYSCORE', slots, '-inf', now)
  for _, lease in ipairs(request.renew) do
    redis.call('ZADD', slots, now + request.leaseMs, lease)
  end
  for _, lease in ipairs(request.release) do
    redis.call('ZREM', slots, lease)
  end
  leases[i] = redis.call('ZCARD', slots)
  if doc.epoch == asked.epoch then
    merge(doc, asked)
  else
    verdict = 'stale'
  end
end

if take and now > take.notAfter then
  verdict = 'stale'
end

for i, asked in ipairs(request.budgets) do
  if take and verdict == 'granted' then
    for key, line in pairs(asked.lines) do
      local part = docs[i].parts[key]
      -- A line that was drawn from an older version bounds nothing; its owner waits by the new one.
      if part and part.id == asked.known[key] then
        part.used = math.max(part.used, line.floor)
        if line.ceiling and part.used > line.ceiling then
          verdict = 'budget'
        end
      end
    end
    if verdict == 'granted' and not hasSlot(docs[i], asked.cap - leases[i]) then
      verdict = 'slots'
    end
  end
end

local answers = {}
for i, asked in ipairs(request.budgets) do
  local doc, parts = docs[i], {}
  if take and verdict == 'granted' then
    add(doc, take.cost)
    leases[i] = leases[i] + redis.call('ZADD', KEYS[2 * i], now + request.leaseMs, take.lease)
  end
  redis.call('PEXPIRE', KEYS[2 * i], request.leaseMs)
  local keep = math.max(request.keepMs, redis.call('PTTL', KEYS[2 * i - 1]))
  redis.call('SET', KEYS[2 * i - 1], cjson.encode(doc), 'PX', keep)
  for key, part in pairs(doc.parts) do
    parts[key] = (doc.epoch == asked.epoch and part.id == asked.known[key]) and { used = part.used } or part
  end
  answers[i] = { epoch = doc.epoch, totals = doc.totals, parts = parts, leases = leases[i] }
end
return cjson.encode({ now = now, verdict = verdict, budgets = answers })
