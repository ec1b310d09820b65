// Fibers whose stacks the collector scans, and exceptions.
import core.memory, core.thread, std.conv, std.stdio;

void main() {
    long sum;
    Fiber[] fibers;
    foreach (k; 0 .. 8) fibers ~= new Fiber({
        string[] kept;
        foreach (n; 0 .. 1000) {
            kept ~= n.to!string;
            Fiber.yield();
            try sum += (n % 10 ? kept[n / 2] : "x").to!int; catch (ConvException) sum++;
        }
    }, 1 << 17);
    foreach (round; 0 .. 1001) {
        foreach (fiber; fibers) fiber.call();
        if (round % 100 == 0) GC.collect();
    }
    writeln(sum);
}
