"""Faults in Tomcat."""

from score.case import Cause, fault
from score.clients import http
from score.programs import Postgres, java
from score.run import Run

TOMCAT_JARS = ("tomcat10-embed-core", "jakarta-annotation-api")

SERVLET = """
import jakarta.servlet.http.*;
import org.apache.catalina.startup.Tomcat;

public class App extends HttpServlet {
    %s

    protected void doGet(HttpServletRequest request, HttpServletResponse response) {
        try {
            serve();
            response.getWriter().print("ok");
        } catch (Exception error) {
            throw new RuntimeException(error);
        }
    }

    public static void main(String[] arguments) throws Exception {
        prepare(Integer.parseInt(arguments[0]));
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(8000);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("bindOnInit", "false");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "app", new App());
        context.addServletMappingDecoded("/", "app");
        tomcat.start();
        tomcat.getServer().await();
    }
}
"""

BOOKINGS = """
    static com.zaxxer.hikari.HikariDataSource pool = new com.zaxxer.hikari.HikariDataSource();

    static void prepare(int connections) throws Exception {
        pool.setJdbcUrl("jdbc:postgresql://127.0.0.1/postgres?user=postgres");
        pool.setMaximumPoolSize(connections);
        serve();
    }

    static void serve() throws Exception {
        try (var connection = pool.getConnection(); var query = connection.createStatement()) {
            query.execute("SELECT pg_sleep(0.02)");
        }
    }
"""


@fault(Cause("lock|condition", "HikariPool|HikariDataSource|ConcurrentBag"))
def tomcat_bookings_outnumber_connections(run: Run) -> None:
    run.start(Postgres())
    jars = (*TOMCAT_JARS, "HikariCP", "slf4j-api", "postgresql")
    app = run.start(java(SERVLET % BOOKINGS, run.pick("2", "12"), jars))
    run.load(http(), clients=10, pause_s=0.03)
    run.record(app, warm_up_s=2.5)


CATALOGUE = """
    static java.util.Map<Integer, String> titles = new java.util.HashMap<>();
    static volatile byte[] page;

    static void prepare(int count) {
        for (int i = 0; i < count; i++) titles.put(i, "title " + i);
    }

    static void serve() {
        page = new byte[1 << 20];
    }
"""


@fault(Cause("gc"))
def tomcat_catalogue_nearly_fills_heap(run: Run) -> None:
    heap_mb = run.pick(100, 400)
    options = f"-XX:+UseSerialGC -Xms{heap_mb}m -Xmx{heap_mb}m -XX:+AlwaysPreTouch"
    app = run.start(java(SERVLET % CATALOGUE, "700000", TOMCAT_JARS, options))
    run.load(http(), clients=4, pause_s=0.04)
    run.record(app, warm_up_s=2.5)
