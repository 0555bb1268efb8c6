package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.Socket;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.TransactionRolledBackException;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Flow control, the queues' own rules, and what the gateway refuses. */
class LimitsTest extends WithOpenWire {
    private static final String HELLO = "0000000e014163746976654d510000000c00";

    @Override
    Gateway startGateway() throws Exception {
        return Gateway.start("""
                [queues.SMALL]
                max_depth = 3
                [queues.FULL]
                max_depth = 1
                [queues.ERRORS]
                [queues.RETRIED]
                redelivery_limit = 2
                error_queue = "ERRORS"
                """, "");
    }

    @ParameterizedTest
    @ValueSource(strings = {"jms.useAsyncSend=false", "jms.useAsyncSend=true&jms.producerWindowSize=2000"})
    void aFullQueueSlowsItsProducerAndNotItsConnection(String options) throws Exception {
        ActiveMQConnection connection = clients.connect(options);
        Session sending = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        List<String> texts = IntStream.range(0, 12).mapToObj(Integer::toString).toList();
        int waits = gateway.logLines("a producer waits").size();
        Future<?> sender = Threads.inBackground(() -> {
            // A window belongs to one producer.
            var producer = sending.createProducer(sending.createQueue("SMALL"));
            for (String text : texts) {
                producer.send(sending.createTextMessage(text));
            }
            return null;
        });
        Await.until("the producer waits", () -> gateway.logLines("a producer waits").size() > waits);
        assertFalse(sender.isDone());
        Session receiving = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        assertEquals(texts, Jms.texts(Jms.receive(receiving, "SMALL", texts.size())));
        Await.result(sender);
    }

    @Test
    void whatFindsNoRoomFailsItsCommitOrIsDeadLetteredWithItsConnection() throws Exception {
        Session transacted = clients.session(Session.SESSION_TRANSACTED);
        Jms.send(transacted, "FULL", "fits", "does not");
        assertThrows(TransactionRolledBackException.class, transacted::commit);
        assertEquals(List.of(), clients.drain("FULL"));

        ActiveMQConnection hasty = clients.connect("jms.useAsyncSend=true", "jms.closeTimeout=100");
        Jms.send(hasty.createSession(false, Session.AUTO_ACKNOWLEDGE), "FULL", "fits", "does not");
        hasty.close();
        assertEquals("does not", ((TextMessage) Jms.receive(clients.session(), DEAD_LETTERS)).getText());
    }

    @Test
    void aSubscriberThatReadsNothingCostsLittleMemoryAndDelaysNobody() throws Exception {
        try (Relay relay = Relay.to(gateway.openWirePort())) {
            String topic = Clients.name();
            Clients stalled = Clients.of(relay.port());
            Session slow = stalled.session();
            slow.createConsumer(slow.createTopic(topic));
            relay.stall(Relay.Direction.TO_CLIENT);
            Session session = clients.session(Session.CLIENT_ACKNOWLEDGE);
            MessageConsumer neverAcknowledges = session.createConsumer(session.createTopic(topic));
            MessageProducer producer = session.createProducer(session.createTopic(topic));
            for (int count = 0; count < 160; count++) {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(new byte[1 << 20]);
                producer.send(message, DeliveryMode.NON_PERSISTENT, 4, 0);
                Jms.receive(neverAcknowledges);
            }
            assertTrue(gateway.memory("VmHWM") < 150 << 20, gateway.memory("VmHWM") + " bytes");
            relay.cut();
            stalled.closeAll();
        }
    }

    @Test
    void withTheThreeOptionsTheQueueDecidesOnRedelivery() throws Exception {
        Session session = clients.session(Session.SESSION_TRANSACTED, Clients.SERVER_REDELIVERS);
        Jms.send(clients.session(), "RETRIED", "fails");
        MessageConsumer consumer = session.createConsumer(session.createQueue("RETRIED"));
        for (int delivery = 1; delivery <= 3; delivery++) {
            assertEquals(delivery, Jms.receive(consumer).getIntProperty("JMSXDeliveryCount"));
            session.rollback();
        }
        assertEquals("fails", ((TextMessage) Jms.receive(clients.session(), "ERRORS")).getText());
    }

    @Test
    void aScheduledMessageWaitsForItsTime() throws Exception {
        Session session = clients.session(Clients.PULL);
        String queue = Clients.name();
        for (long delay : List.of(3_600_000L, 50L)) {
            Message message = session.createTextMessage(Long.toString(delay));
            message.setLongProperty("AMQ_SCHEDULED_DELAY", delay);
            Jms.send(session, queue, message);
        }
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        assertEquals("50", ((TextMessage) Jms.receive(consumer)).getText());
        assertNull(consumer.receiveNoWait());
    }

    @ParameterizedTest
    @ValueSource(ints = {4_200_000, 6_000_000})
    void aMessageThatIsTooLongIsRefusedAndTheConnectionGoesOn(int length) throws Exception {
        Session session = clients.session();
        String queue = Clients.name();
        assertThrows(JMSException.class, () -> Jms.send(session, queue, "x".repeat(length)));
        Jms.send(session, queue, "short");
        assertEquals(List.of("short"), clients.drain(queue));
    }

    @ParameterizedTest
    @ValueSource(strings = {"A,B", "A.*", "Consumer.A.VirtualTopic.T", "SYSTEM.NEW", "AMQ.GONE", "queue://QM9/Q"})
    void aQueueThatCouldNeverWorkIsRefused(String name) throws Exception {
        Session session = clients.session();
        assertThrows(InvalidDestinationException.class, () -> session.createConsumer(session.createQueue(name)));
    }

    @ParameterizedTest
    @CsvSource({"474554202f20485454502f312e31, claims 1195725856 bytes", "0000000a01000000000000000000, not OpenWire",
        "0000000e014163746976654d510000000900, OpenWire 9", HELLO + "ffffffff, claims -1 bytes",
        HELLO + "0000000a1c000000010101ee0000, Message.producerId"})
    void aBadFrameEndsItsConnectionWithAReason(String bytes, String reason) throws Exception {
        try (Socket socket = new Socket(Ports.HOST, gateway.openWirePort())) {
            socket.getOutputStream().write(HexFormat.of().parseHex(bytes));
            socket.getInputStream().readAllBytes();
        }
        gateway.awaitLog("connection closed", reason);
    }

    @Test
    void aSilentClientIsDropped() throws Exception {
        String key = HexFormat.of().formatHex("MaxInactivityDuration".getBytes());
        String hello = "00000036014163746976654d510000000c0100000024000000010015" + key + "060000000000000096";
        try (Socket socket = new Socket(Ports.HOST, gateway.openWirePort())) {
            socket.getOutputStream().write(HexFormat.of().parseHex(hello));
            Future<byte[]> heard = Threads.inBackground(socket.getInputStream()::readAllBytes);
            gateway.awaitLog("has been silent for 300ms");
            assertTrue(Await.result(heard).length > 0);
        }
    }
}
