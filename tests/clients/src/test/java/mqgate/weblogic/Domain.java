package mqgate.weblogic;

import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import weblogic.jms.extensions.WLSession;

/** A gateway with one module descriptor, and the JNDI settings that an application would have for it. */
final class Domain implements AutoCloseable {
    static final String FACTORY = "weblogic.jms.ConnectionFactory";
    static final String XA_FACTORY = "weblogic.jms.XAConnectionFactory";

    final Gateway gateway;

    Domain(String module, String toml, String mqsc) throws IOException {
        this(Files.writeString(Files.createTempFile(Path.of("").toAbsolutePath(), "module", "-jms.xml"),
                "<weblogic-jms xmlns='http://xmlns.oracle.com/weblogic/weblogic-jms'>" + module + "</weblogic-jms>"),
                toml, mqsc);
    }

    Domain(Path descriptor, String toml, String mqsc) throws IOException {
        gateway = Gateway.start("weblogic = ['" + descriptor + "']\n" + toml, mqsc);
    }

    /** A queue whose JNDI name is {@code jms/} and its name. */
    static String queue(String name, String settings) {
        return "<queue name='" + name + "'><jndi-name>jms/" + name + "</jndi-name>" + settings + "</queue>\n";
    }

    static String factory(String name, String settings) {
        return queue(name, settings).replace("queue", "connection-factory");
    }

    String address() {
        return Ports.HOST + ":" + gateway.openWirePort();
    }

    static Hashtable<String, String> settings(String url) {
        return new Hashtable<>(Map.of(
                Context.INITIAL_CONTEXT_FACTORY, "weblogic.jndi.WLInitialContextFactory", Context.PROVIDER_URL, url));
    }

    Context context() throws NamingException {
        return new InitialContext(settings("t3://" + address()));
    }

    /** Runs {@link PlainProgram} with nothing but the adapter's jar beside it, and gives what it printed. */
    String runPlainProgram(String url, String... javaOptions) throws URISyntaxException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-cp", origin(WLSession.class) + File.pathSeparator + origin(PlainProgram.class)));
        settings(url).forEach((key, value) -> command.add("-D" + key + "=" + value));
        command.addAll(List.of(javaOptions));
        command.add(PlainProgram.class.getName());
        return Child.run(gateway.directory(), command);
    }

    private static Path origin(Class<?> type) throws URISyntaxException {
        return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
    }

    @Override
    public void close() {
        gateway.close();
    }
}
