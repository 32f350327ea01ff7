-- One exchange over a scope's budgets: takes in an instance's news, decides its bookings in order, and returns the facts.
-- KEYS holds a document and a set of leases for each budget. docs/redis.md has the format.
local TOTALS = 8
local SETTLED_TOKENS = 8
local WAITER_MS = 300
local OPERATOR = 5

local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local seconds = time[1] + time[2] / 1e6
local now = math.floor(seconds * 1000)

-- The instance has given this request up, as when the server was frozen, and tells its news again.
if now > request.notAfter then
  return cjson.encode({ now = now, late = true })
end

local function isNumber(value)
  return type(value) == 'number' and math.abs(value) < 1e18
end

local function stateOf(part)
  local state = {}
  for name, value in string.gmatch(part.state, '(%w+)=(%S+)') do
    state[name] = tonumber(value)
  end
  return state
end

-- Raises an error on anything that the arithmetic here or in Java could not work with.
local function read(key)
  local doc, states = cjson.decode(redis.call('GET', key)), {}
  assert(type(doc.epoch) == 'string' and #doc.totals == TOTALS)
  for _, total in ipairs(doc.totals) do
    assert(isNumber(total))
  end
  for _, waiter in pairs(doc.waiters) do
    assert(isNumber(waiter.seen) and isNumber(waiter.since))
  end
  for name, part in pairs(doc.parts) do
    local state = stateOf(part)
    assert(type(name) == 'string' and isNumber(part.at) and (name ~= 'pause' or isNumber(part.ends) and isNumber(part.set)))
    if part.unit then
      assert(doc.totals[part.unit + 1] and isNumber(part.used) and isNumber(state.base) and isNumber(state.at))
      assert(isNumber(state.capacity + state.rate + state.window) and math.min(state.capacity, state.rate, state.window) > 0)
    end
    states[name] = state
  end
  return doc, states
end

local function load(key)
  local readable, doc, states = pcall(read, key)
  if readable then
    return doc, states
  end
  return { epoch = time[1] .. '.' .. time[2], totals = { 0, 0, 0, 0, 0, 0, 0, 0 }, parts = {}, waiters = {} }, {}
end

local function add(doc, amounts)
  for place, amount in ipairs(amounts) do
    doc.totals[place] = doc.totals[place] + amount
  end
  for _, part in pairs(doc.parts) do
    if part.unit then
      part.used = part.used + (amounts[part.unit + 1] or 0) + (part.settles and amounts[SETTLED_TOKENS] or 0)
    end
  end
end

-- What is left of a limit. Credit that overflowed is booked as used.
local function left(part, state)
  local credit = state.base + state.rate * (seconds - state.at)
  if state.fixed == 1 then
    credit = state.base + state.capacity * math.max(0, 1 + math.floor((seconds - state.at) / state.window))
  end
  part.used = math.max(part.used, credit - state.capacity)
  return credit - part.used
end

-- The newest version of each part wins, but an operator's pause ends only when someone lifts it.
local function merge(doc, states, asked)
  local before = { unpack(doc.totals) }
  add(doc, asked.owed)
  for _, key in ipairs(asked.drop) do
    doc.parts[key] = nil
  end
  for key, part in pairs(asked.put) do
    local old = doc.parts[key]
    local kept = old and old.ends and old.ends > now and states[key].why == OPERATOR and part.lifted < old.set
    if not old or (part.at > 0 and part.at >= old.at and not kept) then
      if part.unit then
        local elsewhere = doc.epoch == asked.epoch and before[part.unit + 1] - asked.totals[part.unit + 1] or 0
        part.used = old and old.used or doc.totals[part.unit + 1]
        part.state = part.state .. ' base=' .. (part.used + part.level - elsewhere)
        part.level = nil
      end
      doc.parts[key], states[key] = part, stateOf(part)
    end
  end
end

-- Free slots go to those that were turned away first, and to urgent ones before all others.
local function hasSlot(doc, free, urgent)
  local own = doc.waiters[request.waiter] or { since = now }
  own.seen, own.urgent = now, urgent
  for name, other in pairs(doc.waiters) do
    if other.seen < now - WAITER_MS then
      doc.waiters[name] = nil
    elseif name ~= request.waiter
        and ((other.urgent and not urgent) or (other.urgent == urgent and other.since < own.since)) then
      free = free - 1
    end
  end
  doc.waiters[request.waiter] = free < 1 and own or nil
  return free >= 1
end

local function objection(doc, states, asked, booking, leases)
  local pause = doc.parts.pause
  if pause and pause.ends > now and (not booking.test or states.pause.why == OPERATOR) then
    return 'pause'
  end
  for key, part in pairs(doc.parts) do
    local state, configured = states[key], string.find(key, '^configured:')
    if part.unit then
      local level, amount = left(part, state), booking.cost[part.unit + 1]
      -- A limit that the instance has yet to see binds it too, unless that is another instance's configuration.
      local binds = asked.keep[key] or not (configured or asked.seen[key])
      local needed = math.min(state.capacity, amount + (not booking.urgent and asked.keep[key] or 0))
      if binds and amount > 0 and (configured or not booking.test) and level < needed - 1e-3 then
        return part.unit == 0 and 'requests' or 'tokens'
      end
    end
  end
  return not hasSlot(doc, (booking.test and asked.configuredSlots or asked.slots) - leases, booking.urgent) and 'slots'
end

local docs, states, leases = {}, {}, {}
for i, asked in ipairs(request.budgets) do
  local slots = KEYS[2 * i]
  docs[i], states[i] = load(KEYS[2 * i - 1])
  if not pcall(redis.call, 'ZREMRANGEBYSCORE', slots, '-inf', now) then
    redis.call('DEL', slots)
  end
  for _, lease in ipairs(request.renew) do
    redis.call('ZADD', slots, now + request.leaseMs, lease)
  end
  for _, lease in ipairs(request.release) do
    redis.call('ZREM', slots, lease)
  end
  leases[i] = redis.call('ZCARD', slots)
  merge(docs[i], states[i], asked)
end

local verdicts = {}
for n, booking in ipairs(request.bookings) do
  local verdict = false
  for i, asked in ipairs(request.budgets) do
    verdict = verdict or objection(docs[i], states[i], asked, booking, leases[i])
  end
  for i = 1, verdict and 0 or #docs do
    add(docs[i], booking.cost)
    leases[i] = leases[i] + redis.call('ZADD', KEYS[2 * i], now + request.leaseMs, booking.lease)
  end
  verdicts[n] = verdict or 'granted'
end

local answers = {}
for i, doc in ipairs(docs) do
  local levels = {}
  for key, part in pairs(doc.parts) do
    levels[key] = part.unit and left(part, states[i][key])
  end
  redis.call('PEXPIRE', KEYS[2 * i], request.leaseMs)
  local keep = math.max(request.keepMs, redis.call('PTTL', KEYS[2 * i - 1]))
  redis.call('SET', KEYS[2 * i - 1], cjson.encode(doc), 'PX', keep)
  answers[i] = { epoch = doc.epoch, totals = doc.totals, parts = doc.parts, levels = levels }
end
return cjson.encode({ now = now, verdicts = verdicts, budgets = answers })
