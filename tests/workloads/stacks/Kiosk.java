import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Virtual threads. They are reached by reflection, so that Java 8 can compile this. */
public class Kiosk {
    static final ReentrantLock lock = new ReentrantLock();
    static final Object monitor = new Object();
    static volatile Object litter;
    static volatile boolean warm;

    static Thread begin(Callable<?> work) throws Exception {
        Runnable task = () -> {
            try {
                work.call();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }

    static ExecutorService threadPerTask() throws Exception {
        return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }

    static long nap(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
            return milliseconds;
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void handle(HttpExchange exchange) throws IOException {
        nap(200); // line of the price
        byte[] answer = {'1'};
        exchange.sendResponseHeaders(200, answer.length);
        exchange.getResponseBody().write(answer);
        exchange.close();
    }

    static Object restock() {
        while (true) {
            nap(70);
        }
    }

    static void serve(String host) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress(host, 0), 0);
        server.createContext("/", Kiosk::handle);
        server.setExecutor(threadPerTask());
        server.start();
        begin(Kiosk::restock);
        System.out.println("port " + server.getAddress().getPort());
    }

    /** Has more arguments than registers, and parks on the way down as well as at the end. */
    static long apartDescend(int depth, long a, long b, long c, long d, long e, long f, long g) {
        if (depth == 3 && warm) {
            Thread.yield();
        }
        while (depth == 0 && warm) {
            LockSupport.park();
        }
        return depth == 0 ? a + g : step(depth, a, b, c, d, e, f, g) + 1;
    }

    static long step(int depth, long a, long b, long c, long d, long e, long f, long g) {
        return apartDescend(depth - 1, b, c, d, e, f, g, a);
    }

    static Object takeLock() {
        lock.lock(); // line of the lock
        return null;
    }

    static Object enterMonitor() {
        synchronized (monitor) {
            return litter;
        }
    }

    static void awaitParked(Thread thread) {
        while (thread.getState() == Thread.State.RUNNABLE || thread.getState() == Thread.State.NEW) {
            nap(1);
        }
    }

    /** Parks threads for good, and prints the stack that Java gives for one. */
    static void park(String host) throws Exception {
        for (int i = 0; i < 20_000; i++) {
            apartDescend(5, 1, 2, 3, 4, 5, 6, 7);
        }
        warm = true;
        lock.lock();
        ServerSocket listener = new ServerSocket(0, 1, InetAddress.getByName(host));
        Socket socket = new Socket(host, listener.getLocalPort());
        List<Thread> threads = new ArrayList<>();
        threads.add(begin(() -> apartDescend(40, 1, 2, 3, 4, 5, 6, 7)));
        threads.add(begin(() -> socket.getInputStream().read()));
        ExecutorService executor = threadPerTask();
        for (int i = 0; i < 20; i++) {
            threads.add(begin(Kiosk::takeLock));
            Thread[] own = {null};
            executor.submit(() -> {
                synchronized (own) {
                    own[0] = Thread.currentThread();
                    own.notify();
                }
                return nap(1_000_000);
            });
            synchronized (own) {
                while (own[0] == null) {
                    own.wait();
                }
            }
            threads.add(own[0]);
        }
        synchronized (monitor) {
            threads.add(begin(Kiosk::enterMonitor));
            threads.forEach(Kiosk::awaitParked);
            int depth = 0;
            for (StackTraceElement frame : threads.get(0).getStackTrace()) {
                if (frame.getClassName().equals("Kiosk")) {
                    System.out.println(depth++ + ":" + frame.getMethodName() + " " + frame.getLineNumber());
                }
            }
            System.out.println("done");
            // The collector moves them all the while.
            while (listener.isBound()) {
                for (int i = 0; i < 1000; i++) {
                    litter = new byte[1000];
                }
                nap(10);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("park")) {
            park(args[1]);
        }
        serve(args[1]);
        System.out.println("done");
    }
}
