-- Counts this instance in, and returns how many there are and Redis's time.
local request = cjson.decode(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], now + request.leaseMs, request.instance)
redis.call('PEXPIRE', KEYS[1], request.leaseMs)
return cjson.encode({ now = now, instances = redis.call('ZCARD', KEYS[1]) })
