import java.util.concurrent.locks.LockSupport;

/** Hot code: it spins in short methods, then parks in inlined ones and prints its own stack. */
public class Basket extends Thread {
    interface Item {
        int price(int seed);
    }

    static class Book implements Item {
        public int price(int seed) {
            return apartTax(seed) + 1;
        }
    }

    static class Pen implements Item {
        public int price(int seed) {
            return apartTax(seed) + 2;
        }
    }

    static class Ink implements Item {
        public int price(int seed) {
            return apartTax(seed) + 3;
        }
    }

    static final Item[] items = {new Book(), new Pen(), new Ink()};
    static volatile boolean stopping;
    static int sum;

    // The test keeps the methods named apart... from being inlined.
    static int apartTax(int seed) {
        return seed * 31;
    }

    static void apartTotal() {
        for (Item item : items) {
            sum = item.price(sum);
        }
    }

    static void apartSpin(int rounds) {
        for (int i = 0; i < rounds; i++) {
            apartTotal();
        }
    }

    static void reserve() {
        LockSupport.park();
    }

    static void checkStock() {
        reserve();
    }

    static void apartCheckOut() {
        checkStock();
    }

    @Override
    public void run() {
        for (int i = 0; i < 30000; i++) {
            LockSupport.unpark(Thread.currentThread());
            apartCheckOut();
            apartSpin(3);
        }
        System.out.println("ready");
        while (!stopping) {
            apartSpin(1000);
        }
        while (true) {
            apartCheckOut();
        }
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Basket();
        worker.setName("worker");
        worker.start();
        System.in.read();
        Thread.sleep(1000);
        stopping = true;
        while (worker.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        Thread.sleep(100);
        int depth = 0;
        for (StackTraceElement frame : worker.getStackTrace()) {
            System.out.println(frame.getClassName() + "." + frame.getMethodName() + " " + depth++);
        }
        System.out.println("done");
        while (System.in.read() >= 0) {
            continue;
        }
    }
}
