import java.nio.file.Files;
import java.nio.file.Paths;

/** Code that changes under a recording, in the way that the argument names. */
public class Changes {
    static class Tax {
        int rate() {
            return 1;
        }
    }

    static class HigherTax extends Tax {
        @Override
        int rate() {
            return 2;
        }
    }

    public static class Old implements Runnable {
        public void run() {
            nap();
        }
    }

    public static class New implements Runnable {
        public void run() {
            nap();
        }
    }

    static class Loader extends ClassLoader {
        Runnable make(String name) throws Exception {
            byte[] code = Files.readAllBytes(Paths.get(getSystemResource(name + ".class").toURI()));
            return (Runnable) defineClass(name, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static final Object ledger = new Object();
    static Tax tax = new Tax();
    static int sum;

    public static void nap() {
        try {
            Thread.sleep(100);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void start() throws Exception {
        System.out.println("ready");
        System.in.read();
    }

    static void book() {
        synchronized (ledger) {
            sum += tax.rate();
        }
    }

    static void apartSell() {
        book();
    }

    /** A new subclass voids the compiled code in which a thread waits. */
    static void deoptimise() throws Exception {
        for (int i = 0; i < 30000; i++) {
            apartSell();
        }
        Thread seller = new Thread(Changes::apartSell, "worker");
        synchronized (ledger) {
            seller.start();
            while (seller.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
            tax = (Tax) Class.forName("Changes$HigherTax").getDeclaredConstructor().newInstance();
            start();
            nap();
        }
        seller.join();
    }

    static void use(String name, int times) throws Exception {
        Runnable task = new Loader().make(name);
        for (int i = 0; i < times; i++) {
            task.run();
        }
    }

    static void afterUnloading() throws Exception {
        use("Changes$New", 10);
    }

    /** A class is unloaded, and another takes its memory. */
    static void unload() throws Exception {
        use("Changes$Old", 1);
        System.gc();
        start();
        use("Changes$Old", 2);
        nap();
        System.gc();
        afterUnloading();
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "deoptimise":
                deoptimise();
                break;
            default:
                unload();
        }
        System.out.println("done");
        while (System.in.read() >= 0) {
            continue;
        }
    }
}
