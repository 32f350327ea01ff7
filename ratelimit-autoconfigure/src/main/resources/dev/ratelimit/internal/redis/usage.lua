-- One exchange over a tenant's usage: takes in an instance's report, decides its bookings in order, and returns the totals.
-- KEYS holds the tenant's document, and the one of format version 1. docs/redis.md has both formats.
-- Amounts are { requests, tokens, whole money, its twelve decimals }.
local DECIMALS = 1e12
local DAY_MS = 86400000

local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- The instance has given this request up, as when the server was frozen, and tells its news again.
if now > request.notAfter then
  return cjson.encode({ now = now, late = true })
end

local function plus(one, other, sign)
  local sum = {}
  for i = 1, 4 do
    sum[i] = one[i] + other[i] * (sign or 1)
  end
  local carry = math.floor(sum[4] / DECIMALS)
  sum[3], sum[4] = sum[3] + carry, sum[4] - carry * DECIMALS
  return sum
end

local function valueOf(amounts, unit)
  return unit < 3 and amounts[unit] or amounts[3] + amounts[4] / DECIMALS
end

-- Raises an error on anything that the arithmetic could not work with.
local function read()
  local doc = cjson.decode(redis.call('GET', KEYS[1]))
  for _, count in pairs(doc.counts) do
    assert(count.ends > 0 and plus(count.used, count.used))
  end
  for _, pace in pairs(doc.paces) do
    assert(pace.used + pace.at > 0)
  end
  for _, instance in pairs(doc.instances) do
    assert(instance.seen + instance.running > 0 and plus(instance.reserved, instance.reserved))
    for _, count in pairs(instance.counts) do
      assert(plus(count.own, count.own))
    end
  end
  return doc
end

-- Version 1 kept what is left of each cap. Returns its document, and the use of its long caps in their current windows.
local function readVersion1()
  local old, windows = cjson.decode(redis.call('GET', KEYS[2])), {}
  for _, part in pairs(old.parts) do
    local state = {}
    for name, value in string.gmatch(part.state, '(%w+)=(%S+)') do
      state[name] = tonumber(value)
    end
    if part.unit and state.fixed == 1 then
      local turns = math.max(0, 1 + math.floor((now / 1000 - state.at) / state.window))
      local ends, before = math.floor((state.at + turns * state.window) * 1000), state.base + (turns - 1) * state.capacity
      part.used = math.max(part.used, before)
      -- What later versions have added for the old instances' sake is theirs, and is not carried over.
      part.later, part.laterEnds = part.laterEnds == ends and part.later or 0, ends
      local used = math.max(0, math.floor(part.used - before - part.later + 0.5))
      table.insert(windows, { part = part, unit = part.unit + 1, length = state.window * 1000, ends = ends, used = used })
    end
  end
  return old, windows, { math.floor(old.totals[1]), math.floor(old.totals[2] + old.totals[8]), 0, 0 }
end

local readable, doc = pcall(read)
doc = readable and doc or { counts = {}, paces = {}, instances = {} }
local hasOld, old, windows, oldTotals = pcall(readVersion1)

-- What old instances have counted since the last look, during a rolling upgrade.
local NONE = { 0, 0, 0, 0 }
local oldNews = NONE
if hasOld then
  local seen = doc.version1 or {}
  oldNews = plus(oldTotals, seen.epoch == old.epoch and seen.totals or NONE, -1)
  doc.version1 = { epoch = old.epoch, totals = oldTotals }
end

-- An instance tells all that it has used in a period, and the difference is added. So a report whose answer was lost
-- counts once, and one that a failover has lost is made up for.
local last = doc.instances[request.instance]
local own = { seen = now, running = request.running, reserved = request.reserved, counts = {} }
doc.instances[request.instance] = own

local counts, added, keepMs = {}, NONE, DAY_MS
for i, told in ipairs(request.counts) do
  local count = doc.counts[told.period]
  local isFirst = not count
  if isFirst or count.ends <= request.time then
    count = { ends = told.ends, used = { 0, 0, 0, 0 } }
    doc.counts[told.period] = count
  else
    count.used = plus(count.used, oldNews)
  end
  for _, window in ipairs(isFirst and hasOld and windows or {}) do
    if window.length <= told.length and window.used > 0 then
      count.used[window.unit] = math.max(count.used[window.unit], window.used)
      -- A duration keeps the window that it had, and the calendar its own.
      count.ends = window.length == told.length and string.find(told.period, '^PT') and window.ends or count.ends
    end
  end
  local before = last and last.counts[told.period]
  local goesOn = before and before.opened == told.opened
  if not goesOn then
    -- After a flush, each instance puts back what it knew.
    local money = valueOf(told.known, 3) > valueOf(count.used, 3) and told.known or count.used
    count.used = { math.max(count.used[1], told.known[1]), math.max(count.used[2], told.known[2]), money[3], money[4] }
  end
  local more = goesOn and plus(told.own, before.own, -1) or told.added
  count.used = plus(count.used, more)
  own.counts[told.period] = { opened = told.opened, own = told.own }
  added = told.period == 'month' and more or added
  counts[i], keepMs = count, math.max(keepMs, count.ends - request.time + DAY_MS)
end

if hasOld then
  for _, window in ipairs(windows) do
    window.part.used, window.part.later = window.part.used + added[window.unit], window.part.later + added[window.unit]
  end
  redis.call('SET', KEYS[2], cjson.encode(old), 'KEEPTTL')
end

local running, reserved = 0, NONE
for name, instance in pairs(doc.instances) do
  if instance.seen > now - request.leaseMs then
    running, reserved = running + instance.running, plus(reserved, instance.reserved)
  elseif instance.seen < now - DAY_MS then
    doc.instances[name] = nil
  end
end

local paces = {}
for i, cap in ipairs(request.caps) do
  if cap.rate then
    local name = cap.unit .. ':' .. cap.period
    local pace = doc.paces[name] or { used = 0, at = now }
    local drained = math.max(0, pace.used - cap.rate * (now - pace.at) / 1000)
    paces[i] = { used = math.max(0, drained + request.paced[cap.unit]), at = now }
    doc.paces[name] = paces[i]
  end
end

-- The same test as TenantAccount's, with the calls of all instances.
local function fits(booking)
  local held = booking.nested and NONE or reserved
  for i, cap in ipairs(request.caps) do
    local amount = valueOf(booking.expected, cap.unit)
    if valueOf(booking.most, cap.unit) > 0 then
      if cap.rate and paces[i].used > math.max(0, cap.burst - amount) + cap.rate * 0.005 then
        return false
      elseif not cap.rate and valueOf(plus(plus(doc.counts[cap.period].used, held), booking.least), cap.unit) > cap.amount then
        return false
      end
    end
  end
  return running < request.slots or booking.nested
end

local granted, paced = {}, {}
for n, booking in ipairs(request.bookings) do
  granted[n] = fits(booking)
  if granted[n] then
    running, reserved = running + 1, plus(reserved, booking.most)
    own.running, own.reserved = own.running + 1, plus(own.reserved, booking.most)
    for i, pace in pairs(paces) do
      pace.used = pace.used + booking.expected[request.caps[i].unit]
    end
  end
end
for i = 1, #request.caps do
  paced[i] = paces[i] and paces[i].used or 0
end

-- It outlives the old document, or that would be carried over a second time.
keepMs = math.max(#counts > 0 and keepMs or 120000 + request.leaseMs, redis.call('PTTL', KEYS[1]), redis.call('PTTL', KEYS[2]))
redis.call('SET', KEYS[1], cjson.encode(doc), 'PX', string.format('%.0f', keepMs))
return cjson.encode({ now = now, counts = counts, paced = paced, granted = granted })
