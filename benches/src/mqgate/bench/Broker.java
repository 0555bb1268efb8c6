package mqgate.bench;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.Scratch;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.openwire.OpenWireFormatFactory;

/** An OpenWire broker in a process and a directory of its own. */
final class Broker implements AutoCloseable {
    private static final int SYNC_DELAY_MILLIS = 100;
    private static final int SYNC_TRIALS = 5;

    private final Kind kind;
    private final Path directory;
    private final int port = Ports.free();
    private final List<String> command = new ArrayList<>();
    private String description;
    private Child child;

    enum Kind {
        MQGATE("mqgate"), GUIDED("mqgate, guided"), CLASSIC("ActiveMQ Classic"), ARTEMIS("Artemis"),
        RELAY("Bare relay");

        final String title;

        Kind(String title) {
            this.title = title;
        }

        /** The relay is no broker, but the ceiling for one. */
        boolean isRival() {
            return this == CLASSIC || this == ARTEMIS;
        }
    }

    Broker(Kind kind) throws IOException {
        this.kind = kind;
        directory = Scratch.create(Options.name(kind));
        switch (kind) {
            case MQGATE -> configureMqgate(Gateway.binary().toString());
            case GUIDED -> configureMqgate(System.getenv("GUIDED_BIN"));
            case CLASSIC -> configureClassic();
            case ARTEMIS -> configureArtemis();
            case RELAY -> {
                command.addAll(List.of(System.getenv("RELAY_BIN"), Ports.HOST + ":" + port));
                description = "benches/relay.rs";
            }
        }
    }

    private void configureMqgate(String binary) throws IOException {
        Files.writeString(directory.resolve("objects.mqsc"), Load.MQSC);
        Files.writeString(directory.resolve("mqgate.toml"), """
                data_dir = "data"
                mqsc = ["objects.mqsc"]
                listen.openwire = "%s:%d"
                """.formatted(Ports.HOST, port));
        command.addAll(List.of(binary, "serve", "--config", "mqgate.toml"));
        description = Child.run(directory, List.of(binary, "--version")).strip().replace("mqgate", kind.title);
    }

    private void configureClassic() throws IOException {
        String jars = Files.readString(Options.OUTPUT.resolve("classic.path"));
        command.addAll(List.of("java", "-Xms64M", "-Xmx1G", "-cp", Options.OUTPUT.resolve("classic") + ":" + jars,
                "Classic", Ports.HOST + ":" + port));
        description = kind.title + " " + find("activemq-broker-([\\d.]+)\\.jar", jars) + ", KahaDB";
    }

    private void configureArtemis() throws IOException {
        Path home = Path.of(System.getenv("ARTEMIS_HOME"));
        Child.run(directory, List.of(home + "/bin/artemis", "create", ".", "--silent", "--user", "bench",
                "--password", "bench", "--allow-anonymous", "--host", Ports.HOST, "--default-port", "" + port,
                "--no-web", "--no-amqp-acceptor", "--no-hornetq-acceptor", "--no-mqtt-acceptor",
                "--no-stomp-acceptor"));
        command.addAll(List.of(directory + "/bin/artemis", "run"));
        String settings = Files.readString(directory.resolve("etc/broker.xml"));
        description = "%s %s, %s journal with a buffer timeout of %s ns".formatted(kind.title,
                find("artemis-server-([\\d.]+)\\.jar", String.join(" ", home.resolve("lib").toFile().list())),
                find("<journal-type>(\\w+)", settings), find("<journal-buffer-timeout>(\\d+)", settings));
    }

    private static String find(String pattern, String text) {
        Matcher match = Pattern.compile(pattern).matcher(text);
        return match.find() ? match.group(1) : "?";
    }

    /** Starts with an empty store. Gives the milliseconds until it answers an OpenWire greeting. */
    double start(String... wrapper) throws IOException {
        stop();
        List<String> wrapped = new ArrayList<>(List.of(wrapper));
        wrapped.addAll(command);
        byte[] greeting = greeting();
        long start = System.nanoTime();
        child = Child.start(kind.title, directory, Map.of(), wrapped);
        while (!answers(greeting)) {
            long waited = System.nanoTime() - start;
            if (!process().isAlive() || waited > Await.DEADLINE.toNanos()) {
                throw new AssertionError(kind.title + " did not start:\n" + child.log());
            }
            // Precise to 2%, without taking a core from a slow starter.
            LockSupport.parkNanos(waited / 50);
        }
        return (System.nanoTime() - start) / 1e6;
    }

    private static byte[] greeting() throws IOException {
        OpenWireFormat format = (OpenWireFormat) new OpenWireFormatFactory().createWireFormat();
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        format.marshal(format.getPreferedWireFormatInfo(), new DataOutputStream(bytes));
        return bytes.toByteArray();
    }

    private boolean answers(byte[] greeting) {
        try (Socket socket = new Socket(Ports.HOST, port)) {
            socket.setSoTimeout((int) Await.DEADLINE.toMillis());
            socket.getOutputStream().write(greeting);
            return socket.getInputStream().read() >= 0;
        } catch (IOException notYet) {
            return false;
        }
    }

    /** Starts with every sync held back, and fails if a persistent send or a commit is answered any sooner. */
    void checkSyncs() throws Exception {
        String syncs = "fsync,fdatasync,msync";
        start("strace", "-D", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=" + syncs,
                "-e", "inject=" + syncs + ":delay_enter=" + SYNC_DELAY_MILLIS + "ms");
        try (Clients clients = new Clients(client())) {
            for (Session session : List.of(clients.session(false), clients.session(true))) {
                MessageProducer producer = Clients.producer(session, session.createQueue(Load.QUEUE), true);
                for (int trial = 0; trial < SYNC_TRIALS; trial++) {
                    long start = System.nanoTime();
                    producer.send(session.createTextMessage("durable"));
                    if (session.getTransacted()) {
                        session.commit();
                    }
                    if (System.nanoTime() - start < SYNC_DELAY_MILLIS * 1e6) {
                        throw new AssertionError(kind.title + " answered without waiting for a sync");
                    }
                }
            }
        }
    }

    Clients.Kind client() {
        return Clients.Kind.openWire(port);
    }

    int port() {
        return port;
    }

    ProcessHandle process() {
        return child.handle();
    }

    String description() {
        return description;
    }

    void stop() {
        if (child != null) {
            child.kill();
        }
        Scratch.delete(directory.resolve("data"));
    }

    @Override
    public void close() {
        stop();
        Scratch.delete(directory);
    }
}
