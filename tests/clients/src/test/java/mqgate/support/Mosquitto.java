package mqgate.support;

import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.hivemq.client.mqtt.mqtt5.Mqtt5Client;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A real Mosquitto of a test's own. It keeps its port and its sessions across a stop. */
public final class Mosquitto implements AutoCloseable {
    /** Not on an ordinary user's PATH. */
    private static final String DEBIAN_PROGRAM = "/usr/sbin/mosquitto";

    private final Path directory = Scratch.create("mosquitto");
    private final int port = Ports.free();
    private Child broker;

    private Mosquitto() throws IOException {
    }

    /** Each setting is a further line of mosquitto.conf. */
    public static Mosquitto start(String... settings) throws IOException {
        Mosquitto mosquitto = new Mosquitto();
        Files.writeString(mosquitto.directory.resolve("mosquitto.conf"), """
                user %s
                listener %d %s
                allow_anonymous true
                persistence true
                persistence_location %s/
                max_queued_messages 0
                set_tcp_nodelay true
                %s
                """.formatted(System.getProperty("user.name"), mosquitto.port, Ports.HOST, mosquitto.directory,
                String.join("\n", settings)));
        mosquitto.restart();
        return mosquitto;
    }

    /** Stops cleanly, which saves the sessions. */
    public void stop() {
        broker.terminate();
    }

    /** Starts again, after a stop if it still runs. */
    public void restart() {
        if (broker != null) {
            stop();
        }
        String program = Files.exists(Path.of(DEBIAN_PROGRAM)) ? DEBIAN_PROGRAM : "mosquitto";
        broker = Child.start("mosquitto", directory, Map.of(), List.of(program, "-c", "mosquitto.conf"));
        broker.awaitReady(() -> Ports.accepts(port));
    }

    public int port() {
        return port;
    }

    public String url() {
        return url(port);
    }

    /** The URL for reaching the broker through a relay's port. */
    public static String url(int port) {
        return "mqtt://" + Ports.HOST + ":" + port;
    }

    /** An MQTT 5 client that is not connected yet. */
    public Mqtt5BlockingClient client(String id) {
        return Mqtt5Client.builder().identifier(id).serverHost(Ports.HOST).serverPort(port).buildBlocking();
    }

    public String log() {
        return broker.log();
    }

    @Override
    public void close() {
        broker.kill();
        Scratch.delete(directory);
    }
}
