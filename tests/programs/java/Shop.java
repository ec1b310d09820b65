import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** A server with a planted delay behind each of a few paths. */
public class Shop {
    record Item(Item next) {}

    static final Object stock = new Object();
    static final ReentrantLock ledger = new ReentrantLock();
    static final Item[] items = new Item[3_000_000];
    static volatile long sink;

    static void pause() {
        try {
            Thread.sleep(700);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void renderReport() {
        for (long end = System.nanoTime() + 700_000_000; System.nanoTime() < end; )
            sink += Long.toString(sink).hashCode();
    }

    static void countStock(CountDownLatch held) {
        synchronized (stock) {
            held.countDown();
            pause();
        }
    }

    static void reserve() {
        synchronized (stock) {
            sink++;
        }
    }

    static void audit(CountDownLatch held) {
        ledger.lock();
        held.countDown();
        pause();
        ledger.unlock();
    }

    static void pay() {
        ledger.lock();
        ledger.unlock();
    }

    static void tidyUp() {
        for (long end = System.nanoTime() + 700_000_000; System.nanoTime() < end; ) System.gc();
    }

    static void serve(String path) throws InterruptedException {
        CountDownLatch held = new CountDownLatch(1);
        switch (path) {
            case "/report" -> renderReport();
            case "/tidy" -> tidyUp();
            case "/reserve" -> {
                new Thread(() -> countStock(held), "counter").start();
                held.await();
                reserve();
            }
            case "/pay" -> {
                new Thread(() -> audit(held), "auditor").start();
                held.await();
                pay();
            }
            default -> sink++;
        }
    }

    public static void main(String[] words) throws Exception {
        for (int i = 0; i < items.length; i++) items[i] = new Item(new Item(null));
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(words[0]));
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                serve(exchange.getRequestURI().getPath());
                exchange.sendResponseHeaders(200, -1);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
    }
}
