package mqgate.support;

import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeoutException;

/** One real RabbitMQ node for all tests. Give each test queue names of its own, and cut it off with a {@link Relay}. */
public final class RabbitMq {
    /** Below MQ's default limit, so that a test can exceed it. */
    public static final int MESSAGE_SIZE_MAX = 3 * 1024 * 1024;
    /** The command on Debian's PATH is a wrapper that insists on the system's user and directories. */
    private static final String DEBIAN_SCRIPT = "/usr/lib/rabbitmq/bin/rabbitmq-server";
    private static RabbitMq shared;

    private final int port = Ports.free();

    private RabbitMq() throws IOException {
        Path home = Scratch.create("rabbitmq");
        String mapperPort = Integer.toString(Ports.free());
        Files.writeString(home.resolve("rabbitmq.conf"), "listeners.tcp.1 = " + Ports.HOST + ":" + port
                + "\ndistribution.listener.interface = " + Ports.HOST + "\nlog.console = true\nlog.file = false\n"
                + "max_message_size = " + MESSAGE_SIZE_MAX + "\n");
        Files.writeString(home.resolve("plugins"), "[].\n");
        Files.writeString(home.resolve("env.conf"), "");
        Map<String, String> environment = Map.ofEntries(
                Map.entry("HOME", home.toString()),
                Map.entry("LANG", "C.UTF-8"),
                Map.entry("ERL_EPMD_PORT", mapperPort),
                Map.entry("ERL_EPMD_ADDRESS", Ports.HOST),
                // The script then becomes the node, in place of staying its parent.
                Map.entry("RUNNING_UNDER_SYSTEMD", "true"),
                Map.entry("RABBITMQ_NODENAME", "test" + port + "@localhost"),
                Map.entry("RABBITMQ_DIST_PORT", Integer.toString(Ports.free())),
                Map.entry("RABBITMQ_CONF_ENV_FILE", home + "/env.conf"),
                Map.entry("RABBITMQ_CONFIG_FILE", home + "/rabbitmq.conf"),
                Map.entry("RABBITMQ_MNESIA_BASE", home + "/data"),
                Map.entry("RABBITMQ_LOG_BASE", home + "/log"),
                Map.entry("RABBITMQ_ENABLED_PLUGINS_FILE", home + "/plugins"),
                Map.entry("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                        "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"));
        Child mapper = Child.start("epmd", home, environment, List.of("epmd", "-port", mapperPort));
        mapper.awaitReady(() -> Ports.accepts(Integer.parseInt(mapperPort)));
        String script = System.getenv().getOrDefault("RABBITMQ_SERVER",
                Files.exists(Path.of(DEBIAN_SCRIPT)) ? DEBIAN_SCRIPT : "rabbitmq-server");
        Child node = Child.start("rabbitmq", home, environment, List.of(script));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            node.kill();
            mapper.kill();
            Scratch.delete(home);
        }));
        node.awaitReady(() -> node.log().contains("Server startup complete"));
    }

    /** Starts the node on first use. RABBITMQ_SERVER may name the start script of another installation. */
    public static synchronized RabbitMq shared() throws IOException {
        if (shared == null) {
            shared = new RabbitMq();
        }
        return shared;
    }

    public int port() {
        return port;
    }

    public String url() {
        return url(port);
    }

    /** The URL for reaching the node through a relay's port. */
    public static String url(int port) {
        return "amqp://guest:guest@" + Ports.HOST + ":" + port + "/%2f";
    }

    public Connection connect() throws IOException, TimeoutException {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost(Ports.HOST);
        factory.setPort(port);
        factory.setAutomaticRecoveryEnabled(false);
        return factory.newConnection();
    }
}
