import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Threads that are held up by a lock, or by the collector, in the way that the arguments name. */
public class Stalls {
    interface Guard {
        void around(Runnable work);
    }

    static volatile Object[] kept;
    static volatile boolean stopping;

    static Guard guardOf(Lock lock) {
        return work -> {
            lock.lock();
            work.run();
            lock.unlock();
        };
    }

    /** Apart from guardOf, as the waits in one method are one finding. */
    static Guard readerOf(ReentrantReadWriteLock shared) {
        return work -> {
            shared.readLock().lock();
            work.run();
            shared.readLock().unlock();
        };
    }

    static Guard monitor() {
        Object stock = new Object();
        return work -> {
            synchronized (stock) {
                work.run();
            }
        };
    }

    static void nap(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void reprice(CountDownLatch held) {
        held.countDown();
        while (!stopping) {
            nap(400);
        }
    }

    static void reserve(Guard guard) {
        guard.around(() -> {});
    }

    /** Returns the waiter, once it waits. */
    static Thread contend(String name, Guard holders, Guard waiters) throws InterruptedException {
        CountDownLatch held = new CountDownLatch(1);
        start(name + "-holder", () -> holders.around(() -> reprice(held)));
        held.await();
        Thread waiter = start(name + "-waiter", () -> reserve(waiters));
        while (waiter.getState() == Thread.State.RUNNABLE) {
            nap(1);
        }
        return waiter;
    }

    static void locks() throws Exception {
        Guard monitor = monitor();
        Guard lock = guardOf(new ReentrantLock());
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
        Thread[] waiters = {
            contend("monitor", monitor, monitor),
            contend("lock", lock, lock),
            contend("shared", guardOf(shared.writeLock()), readerOf(shared)),
        };
        System.out.println("ready");
        System.in.read();
        nap(400);
        stopping = true;
        for (Thread waiter : waiters) {
            waiter.join();
        }
    }

    static void spin() {
        while (!stopping) {
            continue;
        }
    }

    static void doze() {
        while (!stopping) {
            nap(1);
        }
    }

    static void collections() throws Exception {
        for (int i = 0; i < 1_000_000; i++) {
            kept = new Object[] {kept};
        }
        System.out.println("ready");
        System.in.read();
        start("spinner", Stalls::spin);
        start("dozer", Stalls::doze);
        long paused = 0;
        while (paused < 400_000_000) {
            nap(10);
            long start = System.nanoTime();
            System.gc();
            paused += System.nanoTime() - start;
        }
        stopping = true;
        System.out.println("paused " + paused);
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("locks")) {
            locks();
        } else {
            collections();
        }
        System.out.println("done");
        while (System.in.read() >= 0) {
            continue;
        }
    }
}
