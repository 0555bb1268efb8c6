package mqgate.openwire;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A client that uses Nagle's algorithm gets a keep-alive for what has no answer, so that it writes on at once. */
@Tag("core")
class NagleTest extends WithOpenWire {
    private static final String NAGLE = "wireFormat.tcpNoDelayEnabled=false";
    private static final String KEEP_ALIVE = "\0\0\0\6\n\0\0\0\0\0";
    /** Far more than the keep-alives that come by the clock before a deadline. */
    private static final int SENDS = 100;

    private static int keepAlives(Relay relay) {
        return new String(relay.bytes(0, Relay.Direction.TO_CLIENT), ISO_8859_1).split(KEEP_ALIVE, -1).length - 1;
    }

    private Connection connect(Relay relay, String... options) throws JMSException {
        return clients.start(Clients.of(relay.port()).factory(options).createConnection());
    }

    private void sendSingly(Relay relay, String... options) throws JMSException {
        Session session = connect(relay, options).createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createQueue(Clients.name()));
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        MessageConsumer consumer = clients.session().createConsumer(producer.getDestination());
        for (int count = 0; count < SENDS; count++) {
            producer.send(session.createTextMessage("" + count));
            assertEquals("" + count, ((TextMessage) Jms.receive(consumer)).getText());
        }
    }

    @Test
    void eachSendWithoutAnAnswerGetsOneReceipt() throws Exception {
        try (Relay relay = Relay.to(gateway.openWirePort())) {
            sendSingly(relay, NAGLE);
            Await.until("each send has its receipt", () -> keepAlives(relay) >= SENDS);
            assertTrue(keepAlives(relay) < 2 * SENDS);
        }
    }

    @Test
    void aClientWithItsDefaultsGetsKeepAlivesOnlyByTheClock() throws Exception {
        try (Relay relay = Relay.to(gateway.openWirePort())) {
            sendSingly(relay);
            assertTrue(keepAlives(relay) < SENDS / 10);
        }
    }

    @Test
    void receiptsBetweenAnswersAndDeliveriesDisturbNeither() throws Exception {
        String queue = Clients.name();
        Session receiver = clients.session(Session.SESSION_TRANSACTED, NAGLE);
        MessageConsumer consumer = receiver.createConsumer(receiver.createQueue(queue));
        try (Relay relay = Relay.to(gateway.openWirePort())) {
            Session sender = connect(relay, NAGLE).createSession(true, Session.SESSION_TRANSACTED);
            for (int size = 1; size <= 100_000; size *= 10) {
                String padding = "x".repeat(size);
                List<String> texts = IntStream.range(0, 20).mapToObj(number -> number + padding).toList();
                int before = keepAlives(relay);
                Jms.send(sender, queue, texts.toArray(String[]::new));
                Await.until("the sends have a receipt", () -> keepAlives(relay) > before);
                sender.commit();
                assertEquals(texts, Jms.texts(Jms.receive(consumer, texts.size())));
                receiver.commit();
            }
        }
        assertEquals(List.of(), Jms.browse(clients.session(), queue));
    }
}
