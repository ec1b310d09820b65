# Fibers, garbage, exceptions and a backtrace.
def tree(depth) = depth > 0 ? [tree(depth - 1), tree(depth - 1)] : []
def fail_at(depth) = depth > 0 ? [1].each { fail_at(depth - 1) } : raise("bottom")
fibers = (1..10).map { |k| Fiber.new { n = 0; loop { Fiber.yield((n += 1) * k) } } }
sum = 0
1000.times { fibers.each { |fiber| sum += fiber.resume } }
10.times { sum += tree(11).size }
GC.start
200.times do
  fail_at(5)
rescue => error
  sum += error.backtrace.size
end
puts sum, (1..3000).sort_by { |n| n * 7919 % 3001 }.first(3).inspect
if Object.const_defined?(:Thread)
  p (1..3).map { |k| Thread.new { (1..20000).sum { |n| n.to_s.size * k } } }.map(&:value)
end
