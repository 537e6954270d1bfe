"""Tomcat, with HikariCP."""

from score.case import Cause, fault, healthy
from score.clients import http
from score.programs import Postgres, Program, java
from score.run import Run

JARS = ("tomcat10-embed-core", "jakarta-annotation-api", "HikariCP", "slf4j-api", "postgresql")

SHOP = """
import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.http.*;
import org.apache.catalina.startup.Tomcat;

public class App extends HttpServlet {
    static final HikariDataSource pool = new HikariDataSource();
    static final Object savings = new Object(), checking = new Object();
    static final Object[] cache = new Object[Integer.getInteger("cached", 0)];
    static volatile Object page;

    static void findOrders() throws Exception {
        try (var connection = pool.getConnection(); var query = connection.createStatement()) {
            query.execute("SELECT pg_sleep(0.02)");
        }
    }

    static void transfer(Object from, Object to) throws Exception {
        synchronized (from) { Thread.sleep(100); synchronized (to) { page = to; } }
    }

    protected void doGet(HttpServletRequest request, HttpServletResponse response) {
        try {
            switch (request.getRequestURI()) {
                case "/orders" -> findOrders();
                case "/save" -> transfer(checking, savings);
                case "/spend" -> transfer(savings, checking);
                case "/report" -> page = new byte[3 << 20];
            }
        } catch (Exception error) { throw new RuntimeException(error); }
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < cache.length; i++) cache[i] = new int[2];
        pool.setJdbcUrl("jdbc:postgresql://127.0.0.1/postgres?user=postgres&sslmode=disable");
        pool.setMaximumPoolSize(Integer.getInteger("pool", 12));
        var tomcat = new Tomcat();
        tomcat.setPort(8000);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "app", new App());
        context.addServletMappingDecoded("/", "app");
        tomcat.start();
        tomcat.getServer().await();
    }
}
"""


def tomcat(run: Run, options: str = "", first_path: str = "/ping") -> Program:
    """The first request loads classes, which is no part of any case."""
    app = run.start(java(SHOP, jars=JARS, options=options))
    http(first_path)()()
    return app


@fault(Cause("lock|condition|channel", r"HikariPool\.getConnection", "findOrders"))
def tomcat_full_connection_pool(run: Run) -> None:
    run.start(Postgres())
    app = tomcat(run, f"-Dpool={run.pick(2, 12)}", "/orders")
    run.load(http("/orders"), clients=12)
    run.record(app, warm_up_s=0.8)


@fault(Cause("gc"))
def tomcat_heap_too_small(run: Run) -> None:
    heap = run.pick("-Xmx72m -Xmn4m", "-Xms1g -Xmx1g -Xmn600m")
    app = tomcat(run, f"-XX:+UseSerialGC {heap} -Dcached=1500000")
    run.load(http("/report"), clients=4, pause_s=0.04)
    run.record(app)


@fault(Cause("deadlock", r"App\.transfer"), removable=False)
def tomcat_deadlock(run: Run) -> None:
    app = tomcat(run)
    run.load(http("/save"), clients=2)
    run.load(http("/spend"), clients=2)
    run.load(http("/ping"), clients=2)
    run.record(app)


@healthy()
def tomcat_with_idle_pool(run: Run) -> None:
    run.start(Postgres())
    app = tomcat(run, first_path="/orders")
    run.load(http("/ping"), clients=4)
    run.record(app, warm_up_s=1)
