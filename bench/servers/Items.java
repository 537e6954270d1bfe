import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.startup.Tomcat;

/** Items HOST FOLDER platform|virtual: Tomcat, which answers with a list of items. Prints its port. */
public class Items extends HttpServlet {
    protected void doGet(HttpServletRequest in, HttpServletResponse out) throws IOException {
        byte[] body = IntStream.range(0, 200)
            .mapToObj(id -> String.format("{\"id\":%d,\"name\":\"item %d\"}", id, id))
            .collect(Collectors.joining(",", "[", "]"))
            .getBytes();
        out.setContentLength(body.length);
        out.getOutputStream().write(body);
    }

    @SuppressWarnings("deprecation")
    public static void main(String[] arguments) throws Exception {
        var tomcat = new Tomcat();
        tomcat.setBaseDir(arguments[1]);
        tomcat.setSilent(true);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", arguments[0]);
        if (arguments[2].equals("virtual")) {
            var factory = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
            tomcat.getConnector().getProtocolHandler().setExecutor((Executor) factory.invoke(null));
        }
        var context = tomcat.addContext("", null);
        context.setIgnoreAnnotations(true);
        Tomcat.addServlet(context, "items", new Items());
        context.addServletMappingDecoded("/", "items");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
