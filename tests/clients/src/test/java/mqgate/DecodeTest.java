package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.StreamMessage;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Tshark;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.TransportConnector;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The decoder, on what the vendors' clients say to mqgate and to ActiveMQ's own broker. */
class DecodeTest {
    private static final String PASSWORD = "swordfish";
    private static final String QUEUE = "DEV.QUEUE.1";
    private static final String LONG_TEXT = "0123456789".repeat(10_000);

    @TempDir
    Path directory;

    @Test
    void ibmsClientWithAndWithoutSharing() throws Exception {
        try (Gateway gateway = Gateway.start("", "DEFINE CHANNEL(PLAIN) CHLTYPE(SVRCONN) SHARECNV(0)");
                Relay relay = Relay.to(gateway.port())) {
            for (String channel : List.of(Relay.CHANNEL, "PLAIN")) {
                var factory = relay.connectionFactory();
                factory.setChannel(channel);
                try (Connection connection = factory.createConnection("app", PASSWORD)) {
                    connection.start();
                    Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
                    Jms.send(session, QUEUE, "short", LONG_TEXT);
                    session.commit();
                    Jms.receive(session, QUEUE, 2);
                    session.commit();
                    assertThrows(JMSException.class, () -> Jms.send(session, "UNKNOWN", "lost"));
                }
            }
            List<String> lines = decode(relay);
            String whole = field("text", LONG_TEXT);
            assertEquals(2, count(lines, field("type", "MQPUT"), field("object_name", QUEUE), whole));
            assertEquals(1, count(lines, field("type", "ASYNC_MESSAGE"), field("object_name", QUEUE), whole));
            assertEquals(1, count(lines, field("type", "MQGET_REPLY"), field("object_name", QUEUE), whole));
            assertEquals(2, count(lines, field("object_name", "UNKNOWN"), field("reason_name", "UNKNOWN_OBJECT_NAME")));
            assertTrue(count(lines, field("user", "app"), field("password", "********")) >= 2);
        }
    }

    @Test
    void activeMqsClientAndBrokerInEachEncoding() throws Exception {
        BrokerService broker = new BrokerService();
        broker.setPersistent(false);
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        broker.setDataDirectoryFile(directory.toFile());
        TransportConnector connector = broker.addConnector("tcp://" + Ports.HOST + ":0");
        broker.start();
        try (Relay relay = Relay.to(connector.getConnectUri().getPort())) {
            List<String> encodings = List.of("", "&wireFormat.cacheEnabled=false",
                    "&wireFormat.tightEncodingEnabled=false&jms.useCompression=true",
                    "&wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false");
            for (String options : encodings) {
                converse("tcp://" + Ports.HOST + ":" + relay.port() + "?jms.clientID=c" + options.length() + options);
            }
            List<String> lines = decode(relay);
            for (String kind : List.of("ActiveMQTextMessage", "MessageDispatch")) {
                assertEquals(encodings.size(), count(lines, "{" + field("type", kind) + ",\"protocol\"",
                        field("destination", "queue://ORDERS"), field("text", "é😀" + LONG_TEXT)));
            }
            for (String part : List.of(field("hex", "0102"), field("value", "5000000000"), field("value", "item"))) {
                assertEquals(2 * encodings.size(), count(lines, part), part);
            }
            assertEquals(encodings.size(), count(lines, "\"class\":\"ja", "InvalidDestinationException", "\"stack\":"));
            assertEquals(encodings.size(), count(lines, field("step_name", "COMMIT_ONE_PHASE"), "\"TX:ID:"));
            assertEquals(encodings.size(), count(lines, field("user", "app"), field("password", "********")));
            assertEquals(0, count(lines, "cache slot"));
        } finally {
            broker.stop();
        }
    }

    private static void converse(String url) throws JMSException {
        try (Connection connection = new ActiveMQConnectionFactory(url).createConnection("app", PASSWORD)) {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(new byte[] {1, 2});
            MapMessage map = session.createMapMessage();
            map.setLong("big", 5_000_000_000L);
            map.setJMSReplyTo(session.createTemporaryQueue());
            StreamMessage stream = session.createStreamMessage();
            stream.writeString("item");
            for (var message : List.of(session.createTextMessage("é😀" + LONG_TEXT), bytes, map, stream)) {
                Jms.send(session, "ORDERS", message);
            }
            Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
            MessageConsumer consumer = transacted.createConsumer(transacted.createQueue("ORDERS"));
            for (int count = 0; count < 4; count++) {
                Jms.receive(consumer);
            }
            transacted.commit();
            assertThrows(JMSException.class, () -> session.unsubscribe("unknown"));
        }
    }

    /** The objects, of which none may hold the password. A fault or a warning fails. */
    private List<String> decode(Relay relay) throws IOException {
        Path capture = new Tshark(directory, relay.recording()).capture();
        String output = Child.run(directory, List.of(Gateway.binary().toString(), "decode", "--json", "" + capture));
        assertFalse(output.contains(PASSWORD));
        assertEquals(List.of(), output.lines().filter(line -> !line.startsWith("{")).toList());
        return output.lines().toList();
    }

    private static String field(String name, String value) {
        return '"' + name + "\":\"" + value + '"';
    }

    private static long count(List<String> lines, String... parts) {
        return lines.stream().filter(line -> Stream.of(parts).allMatch(line::contains)).count();
    }
}
