package mqgate.bridges;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.headers.MQDLH;
import com.ibm.mq.headers.MQHeaderIterator;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Reports;
import org.json.JSONObject;
import org.json.JSONTokener;

/** A gateway with a route from OUT to a peer and one from the peer to IN, by way of a relay, and a JMS client. */
final class Bridge implements AutoCloseable {
    private static final String QUEUES = """
            DEFINE QLOCAL(OUT)
            DEFINE QLOCAL(IN)
            DEFINE QLOCAL(SMALL) MAXDEPTH(5) MAXMSGL(1000)
            DEFINE QLOCAL(REPORTS) MAXDEPTH(1000000)
            """;

    final Relay relay;
    final Gateway gateway;
    Session session;
    Reports reports;
    private final Peer peer;
    private Connection connection;

    /** A dead letter's reason, and its data without MQ's headers. */
    record DeadLetter(int reason, String body) {
    }

    Bridge(Peer peer) throws IOException, JMSException {
        this(peer, "", "IN");
    }

    /** The settings are those of the outbound route. */
    Bridge(Peer peer, String settings, String inboundQueue) throws IOException, JMSException {
        this.peer = peer;
        relay = Relay.to(peer.port());
        gateway = Gateway.start(routes(settings, inboundQueue), QUEUES);
        connect();
        gateway.awaitLog("a route is running", "Inbound");
    }

    private String routes(String settings, String inboundQueue) {
        return """
                [peers.broker]
                url = "%s"
                %s
                [[routes]]
                from = { peer = "broker", %s }
                to = { queue = "%s" }
                %s
                [[routes]]
                from = { queue = "OUT" }
                to = { peer = "broker", %s }
                %s
                %s
                """.formatted(peer.url(relay.port()), peer.settings, peer.from(), inboundQueue, peer.inboundSettings,
                peer.to(), peer.outboundSettings, settings);
    }

    private void connect() throws JMSException {
        connection = gateway.connect();
        session = connection.createSession();
        reports = new Reports(connection.createSession(Session.SESSION_TRANSACTED), "REPORTS");
    }

    /** Kills the gateway if it still runs, and starts it again. The reports so far are forgotten. */
    void restart(String inboundQueue, Gateway.Syncs syncs) throws IOException, JMSException {
        gateway.kill();
        Jms.abandon(connection);
        gateway.configure(routes("", inboundQueue), QUEUES);
        gateway.restart(syncs);
        connect();
    }

    /** Restarts with the outbound route's address written as the template. */
    void sendTo(String template) throws IOException, JMSException {
        connection.close();
        gateway.configure(routes("", "IN").replace(peer.target, template), QUEUES);
        gateway.restart();
        connect();
    }

    /** Kills the gateway and starts it again as it was. The reports so far are forgotten. */
    void crash() throws JMSException {
        gateway.kill();
        Jms.abandon(connection);
        gateway.restart();
        connect();
    }

    Message text(String text, Map<String, Object> properties) throws JMSException {
        Message message = session.createTextMessage(text);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    /** Sends to OUT, asking for a COA and a COD, and returns the message's id. */
    String send(String text, Map<String, Object> properties) throws JMSException {
        Message message = reports.request(text(text, properties));
        Jms.send(session, "OUT", message);
        return message.getJMSMessageID();
    }

    /** The same for that many messages, whose texts count from 0. */
    List<String> send(int count, Map<String, Object> properties) throws JMSException {
        List<String> ids = new ArrayList<>();
        try (MessageProducer producer = session.createProducer(session.createQueue("OUT"))) {
            for (int number = 0; number < count; number++) {
                Message message = reports.request(text(Integer.toString(number), properties));
                producer.send(message);
                ids.add(message.getJMSMessageID());
            }
        }
        return ids;
    }

    /** Waits until the status of a route holds every fragment. */
    void awaitStatus(String... fragments) {
        Await.until("a route's status has " + List.of(fragments),
                () -> status("routes").anyMatch(route -> Stream.of(fragments).allMatch(route.toString()::contains)));
    }

    /** Waits until nothing is left on OUT, not even in flight. */
    void awaitEmpty() {
        Await.until("OUT is empty", () -> status("queues")
                .anyMatch(queue -> queue.get("name").equals("OUT") && queue.get("depth").equals(0)));
    }

    private Stream<Map<?, ?>> status(String list) throws IOException {
        URI address = URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + "/api/v1/status");
        try (InputStream body = address.toURL().openStream()) {
            return new JSONObject(new JSONTokener(body)).getJSONArray(list).toList().stream()
                    .map(item -> (Map<?, ?>) item);
        }
    }

    /** Waits for the next dead letter. */
    DeadLetter deadLetter() throws Exception {
        return deadLetter(gateway);
    }

    static DeadLetter deadLetter(Gateway gateway) throws Exception {
        MQQueueManager manager = gateway.queueManager();
        try {
            MQMessage message = new MQMessage();
            MQGetMessageOptions options = new MQGetMessageOptions();
            options.options = CMQC.MQGMO_WAIT | CMQC.MQGMO_PROPERTIES_FORCE_MQRFH2;
            options.waitInterval = (int) Await.DEADLINE.toMillis();
            manager.accessQueue("DEV.DEAD.LETTER.QUEUE", CMQC.MQOO_INPUT_SHARED).get(message, options);
            MQHeaderIterator headers = new MQHeaderIterator(message);
            int reason = ((MQDLH) headers.nextHeader()).getReason();
            headers.skipHeaders();
            return new DeadLetter(reason, new String(headers.getBodyAsBytes(), ISO_8859_1));
        } finally {
            manager.disconnect();
        }
    }

    @Override
    public void close() {
        Jms.abandon(connection);
        gateway.close();
        relay.close();
    }
}
