/** Does little but call, so samples fall in prologues and epilogues. With an argument, it waits. */
public class Calls {
    static long sink;

    static long leaf(long x) {
        return x * 31 + 1;
    }

    static long middle(long x) {
        return leaf(x) ^ leaf(x + 1);
    }

    static void outer() {
        for (int i = 0; i < 1000; i++) sink = middle(sink);
    }

    static synchronized void enter() {}

    static synchronized void hold() throws InterruptedException {
        new Thread(Calls::enter, "waiter").start();
        Thread.sleep(1000);
    }

    public static void main(String[] words) throws InterruptedException {
        if (words.length > 0) hold();
        else for (long end = System.nanoTime() + 2_000_000_000; System.nanoTime() < end; ) outer();
    }
}
