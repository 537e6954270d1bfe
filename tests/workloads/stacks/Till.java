import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;

/** The JDK's HTTP server. Its handler waits, works, and answers with the length of its wait. */
public class Till {
    static long sum;

    static void fetchPrice() {
        try {
            Thread.sleep(20);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void addUp() {
        for (long i = 0; i < 200_000_000; i++) {
            sum = sum * 31 + i;
        }
    }

    static void handle(HttpExchange exchange) throws IOException {
        long start = System.nanoTime();
        fetchPrice(); // line of the wait
        byte[] answer = Long.toString(System.nanoTime() - start).getBytes();
        addUp(); // line of the work
        exchange.sendResponseHeaders(200, answer.length);
        exchange.getResponseBody().write(answer);
        exchange.close();
    }

    public static void main(String[] args) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(args[0], 0), 0);
        server.createContext("/", Till::handle);
        server.setExecutor(Executors.newFixedThreadPool(1));
        server.start();
        System.out.println("port " + server.getAddress().getPort());
        System.out.println("done");
    }
}
