package mqgate.support;

import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeoutException;

/** One real RabbitMQ node for all tests. Give each test queue names of its own, and cut it off with a {@link Relay}. */
public final class RabbitMq {
    /** Below MQ's default limit, so that a test can exceed it. */
    public static final int MESSAGE_SIZE_MAX = 3 * 1024 * 1024;
    /** The type of the queues that tests declare. */
    public static final String QUEUE_TYPE = System.getenv().getOrDefault("RABBITMQ_QUEUE_TYPE", "classic");
    /** This user has all rights on names that begin with "own-", and none on others. */
    public static final String LIMITED_USER = "limited";
    public static final String LIMITED_PASSWORD = "p@ss/word #1";
    /** The holder of the certificate "gateway" is a user without a password. */
    private static final String USERS = """
            {"vhosts": [{"name": "/"}],
             "users": [{"name": "guest", "password": "guest", "tags": ""},
                       {"name": "CN=gateway", "password_hash": "", "tags": ""},
                       {"name": "%1$s", "password": "%2$s", "tags": ""}],
             "permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
                             {"user": "CN=gateway", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
                             {"user": "%1$s", "vhost": "/", "configure": "^own-", "write": "^own-", "read": "^own-"}]}
            """.formatted(LIMITED_USER, LIMITED_PASSWORD);
    /** The command on Debian's PATH is a wrapper that insists on the system's user and directories. */
    private static final String DEBIAN_SCRIPT = "/usr/lib/rabbitmq/bin/rabbitmq-server";
    private static RabbitMq shared;

    private final int port = Ports.free();
    private final int tlsPort = Ports.free();
    private final Path home = Scratch.create("rabbitmq");
    private final Certificates certificates = Certificates.forBroker(home);
    private final String script = System.getenv().getOrDefault("RABBITMQ_SERVER",
            Files.exists(Path.of(DEBIAN_SCRIPT)) ? DEBIAN_SCRIPT : "rabbitmq-server");
    private final Map<String, String> environment;
    private volatile Child node;

    private RabbitMq() throws IOException {
        String mapperPort = Integer.toString(Ports.free());
        Files.writeString(home.resolve("rabbitmq.conf"), """
                listeners.tcp.1 = %1$s:%2$d
                listeners.ssl.1 = %1$s:%3$d
                distribution.listener.interface = %1$s
                ssl_options.cacertfile = %4$s/ca.crt
                ssl_options.certfile = %4$s/broker.crt
                ssl_options.keyfile = %4$s/broker.key
                ssl_options.verify = verify_peer
                ssl_options.fail_if_no_peer_cert = true
                auth_mechanisms.1 = PLAIN
                auth_mechanisms.2 = EXTERNAL
                load_definitions = %4$s/users.json
                log.console = true
                log.file = false
                max_message_size = %5$d
                """.formatted(Ports.HOST, port, tlsPort, home, MESSAGE_SIZE_MAX));
        Files.writeString(home.resolve("users.json"), USERS);
        Files.writeString(home.resolve("plugins"), "[rabbitmq_auth_mechanism_ssl].\n");
        Files.writeString(home.resolve("env.conf"), "");
        environment = Map.ofEntries(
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
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            node.kill();
            mapper.kill();
            Scratch.delete(home);
        }));
        start();
    }

    private void start() {
        node = Child.start("rabbitmq", home, environment, List.of(script));
        node.awaitReady(() -> node.log().contains("Server startup complete"));
    }

    /** Sends SIGKILL or SIGTERM, and returns at once. */
    public void signal(boolean kill) {
        if (kill) {
            node.handle().destroyForcibly();
        } else {
            node.handle().destroy();
        }
    }

    /** Starts again with the same data, once a signal has ended the node. */
    public void restart() {
        node.awaitExit();
        start();
    }

    /** While it lasts, the node stops reading from connections that publish. */
    public void setMemoryAlarm(boolean raised) {
        control("set_vm_memory_high_watermark", raised ? "0.0001" : "0.6");
    }

    private void control(String... arguments) {
        List<String> command = new ArrayList<>(List.of(Path.of(script).resolveSibling("rabbitmqctl").toString()));
        command.addAll(List.of(arguments));
        Child.run(home, environment, command);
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

    /** It demands a client certificate. */
    public int tlsPort() {
        return tlsPort;
    }

    public Certificates certificates() {
        return certificates;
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
