import java.io.IOException;

/** One thread sleeps while it holds a monitor, and another waits for that monitor. */
public class Shop {
    static final Object stock = new Object();
    static volatile boolean held;

    static void fetchPrice(int millis) throws InterruptedException {
        if (millis > 0) {
            Thread.sleep(millis);
        }
    }

    static void reprice(int millis) {
        synchronized (stock) {
            held = true;
            try {
                fetchPrice(millis);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static void checkStock() {
        synchronized (stock) {
            held = false;
        }
    }

    static long round(int millis) throws InterruptedException {
        Thread holder = new Thread(() -> reprice(millis));
        holder.start();
        while (!held) {
            Thread.yield();
        }
        long start = System.nanoTime();
        checkStock();
        long waited = System.nanoTime() - start;
        holder.join();
        return waited;
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        round(1);
        System.out.println("ready");
        System.in.read();
        System.out.println("waited " + round(300));
        System.out.println("done");
        while (System.in.read() >= 0) {
            continue;
        }
    }
}
