import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** Counts rounds of a few calls and a short sleep, and prints the count for each line of input. */
public class Loop {
    static final LongAdder rounds = new LongAdder();
    static long sum;

    static void call(int depth) {
        if (depth > 0) {
            call(depth - 1);
            return;
        }
        for (int i = 0; i < 100_000; i++) {
            sum = sum * 31 + i;
        }
        LockSupport.parkNanos(10_000);
    }

    static void work() {
        while (true) {
            call(30);
            rounds.increment();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 4; i++) {
            Thread worker = new Thread(Loop::work);
            worker.setDaemon(true);
            worker.start();
        }
        for (int next; (next = System.in.read()) >= 0; ) {
            if (next == '\n') {
                System.out.println(rounds.sum());
            }
        }
    }
}
