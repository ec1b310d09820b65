-- Garbage, coroutines, errors, callbacks from C and a traceback.
local function tree(depth) return depth > 0 and { tree(depth - 1), tree(depth - 1) } or {} end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local numbers = coroutine.wrap(function() for i = 1, 1e9 do coroutine.yield(i) end end)
local sum, caught, list = 0, 0, {}
for _ = 1, 20 do sum = sum + size(tree(11)) end
for i = 1, 10000 do
  list[i] = numbers() * 7919 % 10007
  if not pcall(error, { i }) then caught = caught + 1 end
end
table.sort(list, function(a, b) return a > b end)
for i = 1, 300000 do sum = (sum + i * i) % 1000003 end
collectgarbage()
print(sum, caught, list[17], select(2, table.concat(list, " "):gsub("%d+", string.reverse)))
print((debug.traceback("here"):gsub("0x%x+", "")))
