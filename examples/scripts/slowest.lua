-- Prints the ten functions with the slowest single calls, and when each of those began.
--
--     weft script -S examples/scripts/slowest.lua

local slowest, start = {}, nil

function uftrace_exit(ctx)
    local began = ctx.timestamp - ctx.duration
    start = math.min(start or began, began)
    if not slowest[ctx.name] or ctx.duration > slowest[ctx.name].duration then
        slowest[ctx.name] = { name = ctx.name, duration = ctx.duration, began = began }
    end
end

function uftrace_end()
    local calls = {}
    for _, call in pairs(slowest) do
        calls[#calls + 1] = call
    end
    table.sort(calls, function(a, b) return a.duration > b.duration end)
    for i = 1, math.min(#calls, 10) do
        local call = calls[i]
        print(string.format("%10.3f ms at %10.3f ms  %s", call.duration / 1e6, (call.began - start) / 1e6, call.name))
    end
end
