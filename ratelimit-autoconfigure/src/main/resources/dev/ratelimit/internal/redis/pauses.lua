-- Adds this instance's new pauses to the set, and returns all that may still matter, the oldest first.
local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
for _, pause in ipairs(request.add) do
  redis.call('ZADD', KEYS[1], 'NX', now, pause)
  redis.call('PEXPIRE', KEYS[1], request.keepMs)
end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - request.keepMs)
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -request.most - 1)
return cjson.encode({ now = now, pauses = redis.call('ZRANGE', KEYS[1], 0, -1) })
