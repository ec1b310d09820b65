import java.util.zip.Deflater;

/** Spends a while at the end of each of a few known stacks. */
public class Planted {
    static final long SPIN_NS = Long.getLong("spin.ms", 250) * 1_000_000;
    static volatile long sink;

    static long inlined(long x) {
        for (int i = 0; i < 9000 + sink % 2; i++) x = x * 31 + 1; // inlined
        return x;
    }

    static long hot(long x) {
        return inlined(x); // hot
    }

    static void spin() {
        for (long end = System.nanoTime() + SPIN_NS; System.nanoTime() < end; ) sink = hot(sink);
    }

    static void down(int depth) {
        if (depth == 0) spin();
        else down(depth - 1);
    }

    static void compress() {
        byte[] input = new byte[1 << 20], output = new byte[1 << 21];
        new java.util.Random(1).nextBytes(input);
        for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end; ) {
            Deflater deflater = new Deflater();
            deflater.setInput(input);
            deflater.deflate(output);
            deflater.end();
        }
    }

    /** The JVM's C++ calls this one. */
    static class Späť {
        static {
            spin();
        }

        static void touch() {}
    }

    public static void main(String[] words) throws Exception {
        spin();
        down(200);
        compress();
        Späť.touch();
        Thread other = new Thread(() -> spin());
        other.start();
        other.join();
        down(1500);
    }
}
