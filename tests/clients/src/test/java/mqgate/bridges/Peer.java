package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Gateway;

/** An application on a real broker, with one address that the gateway sends to and one that it reads. */
abstract class Peer implements AutoCloseable {
    final String target = "out-" + UUID.randomUUID();
    final String source = "in-" + UUID.randomUUID();
    final BlockingQueue<Letter> arrived = new LinkedBlockingQueue<>();
    /** Further lines of TOML for the peer and for its two routes. */
    String settings = "";
    String inboundSettings = "";
    String outboundSettings = "";

    abstract int port();

    abstract String url(int port);

    /** The keys that name the target in a route's {@code to}. */
    abstract String to();

    /** The keys that name the source in a route's {@code from}. */
    abstract String from();

    /** Until this is called, messages for the target are unroutable. */
    abstract void listen() throws IOException;

    /** Makes them unroutable again. */
    abstract void stopListening() throws IOException;

    /** Makes the broker keep them for another reader. */
    abstract void keepTarget() throws IOException;

    abstract void publish(String address, Letter letter) throws IOException;

    /** Waits for that many messages, which must come. */
    List<Letter> take(int count) throws InterruptedException {
        List<Letter> letters = new ArrayList<>();
        while (letters.size() < count) {
            letters.add(take());
        }
        return letters;
    }

    Letter take() throws InterruptedException {
        Letter letter = arrived.poll(Await.DEADLINE.toMillis(), TimeUnit.MILLISECONDS);
        assertNotNull(letter, "no message came");
        return letter;
    }

    /** Runs one of fixtures/peer-scenarios against this broker, and gives what it printed. */
    String runScenario(String file, String name) {
        Path scenarios = Path.of(System.getProperty("mqgate.root"), "fixtures", "peer-scenarios");
        return Child.run(scenarios,
                List.of(Gateway.binary().toString(), "test", file, "--peer", name + "=" + url(port())));
    }

    void sendReceipt(Letter consumed) throws IOException {
        publish(consumed.header("mq_receipt_to"), consumed.answer(Map.of()));
    }

    @Override
    public abstract void close() throws IOException;
}
