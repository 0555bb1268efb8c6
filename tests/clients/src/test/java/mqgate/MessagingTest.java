package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("core")
class MessagingTest extends WithGateway {
    @Override
    String mqsc() {
        return "DEFINE QLOCAL(FIFO) MSGDLVSQ(FIFO)";
    }

    @Test
    void textArrivesWithItsHeaders() throws Exception {
        TextMessage sent = session.createTextMessage("Grüße, 世界 🌍");
        sent.setJMSCorrelationID("order 17");
        sent.setJMSType("order");
        sent.setJMSReplyTo(session.createQueue(REPLY_QUEUE));
        producer(session).send(sent, DeliveryMode.PERSISTENT, 7, 0);

        Message received = Jms.receive(session, QUEUE);
        assertEquals(sent.getText(), received.getBody(String.class));
        assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp(), Await.DEADLINE.toMillis());
        assertEquals("order 17", received.getJMSCorrelationID());
        assertEquals("order", received.getJMSType());
        assertEquals("queue://QM1/" + REPLY_QUEUE, received.getJMSReplyTo().toString());
        assertEquals(7, received.getJMSPriority());
        assertEquals(DeliveryMode.PERSISTENT, received.getJMSDeliveryMode());
        assertFalse(received.getJMSRedelivered());
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void aMessageFromTheCommandLineArrivesWithItsHeadersAndTypes() throws Exception {
        String id = gateway.run("put", QUEUE, "hello", "--priority=7", "--correlation-id=order 17",
                "--reply-to=" + REPLY_QUEUE, "--property=count:int=3", "--property=shop=north").strip();

        TextMessage received = (TextMessage) Jms.receive(session, QUEUE);
        assertEquals("hello", received.getText());
        assertEquals(id, received.getJMSMessageID());
        assertEquals("order 17", received.getJMSCorrelationID());
        assertEquals("queue://QM1/" + REPLY_QUEUE, received.getJMSReplyTo().toString());
        assertEquals(7, received.getJMSPriority());
        assertEquals(DeliveryMode.PERSISTENT, received.getJMSDeliveryMode());
        assertEquals(3, received.getObjectProperty("count"));
        assertEquals("north", received.getObjectProperty("shop"));
    }

    @Test
    void propertiesKeepTheirValuesAndTypes() throws Exception {
        Map<String, Object> properties = Map.of("flag", true, "tiny", Byte.MIN_VALUE, "small", Short.MAX_VALUE,
                "count", -7, "big", 5_000_000_000L, "ratio", 1.5f, "precise", Math.PI, "region", "<EU> & \"é\"",
                "empty", "", "JMSXGroupID", "group 1");
        Message sent = session.createTextMessage("typed");
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        Jms.send(session, QUEUE, sent);

        Message received = Jms.receive(session, QUEUE);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            assertEquals(property.getValue(), received.getObjectProperty(property.getKey()), property.getKey());
        }
    }

    @Test
    void everyKindOfBodyArrivesUnchanged() throws Exception {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(randomBytes(1021));
        MapMessage map = session.createMapMessage();
        map.setLong("amount", 17);
        StreamMessage stream = session.createStreamMessage();
        stream.writeDouble(2.5);
        for (Message message : List.of(bytes, map, stream, session.createObjectMessage(42), session.createMessage())) {
            Jms.send(session, QUEUE, message);
        }

        List<Message> received = Jms.receive(session, QUEUE, 5);
        assertArrayEquals(randomBytes(1021), received.get(0).getBody(byte[].class));
        assertEquals(17L, ((MapMessage) received.get(1)).getObject("amount"));
        assertEquals(2.5, ((StreamMessage) received.get(2)).readObject());
        assertEquals(42, received.get(3).getBody(Integer.class));
        assertNull(received.get(4).getBody(Object.class));
    }

    @Test
    void aProducerWithoutADestinationSendsToAnyQueue() throws Exception {
        MessageProducer producer = session.createProducer(null);
        producer.send(session.createQueue(QUEUE), session.createTextMessage("one"));
        producer.send(session.createQueue(OTHER_QUEUE), session.createTextMessage("two"));
        assertEquals(List.of("one"), drain(QUEUE));
        assertEquals(List.of("two"), drain(OTHER_QUEUE));
    }

    @Test
    void aReceiveThatTimesOutLeavesLaterMessagesToOthers() throws Exception {
        MessageConsumer consumer = consumer(connection.createSession());
        assertNull(consumer.receiveNoWait());
        assertNull(consumer.receive(200));
        Jms.send(session, QUEUE, "late");
        assertEquals(List.of("late"), drain(QUEUE));
        Jms.send(session, QUEUE, "later");
        assertEquals("later", consumer.receiveNoWait().getBody(String.class));
    }

    @Test
    void messagesThatCrossATimeoutAreNeitherLostNorRepeated() throws Exception {
        List<String> sent = numbered(300);
        MessageConsumer consumer = consumer(connection.createSession());
        Future<List<Message>> received = Threads.inBackground(() -> {
            List<Message> messages = new ArrayList<>();
            while (messages.size() < sent.size()) {
                Optional.ofNullable(consumer.receive(1)).ifPresent(messages::add);
            }
            return messages;
        });
        Jms.send(session, QUEUE, sent.toArray(String[]::new));
        assertEquals(sent, Jms.texts(Await.result(received)));
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void higherPrioritiesGoFirstAndEqualOnesKeepTheirOrder() throws Exception {
        sendWithPriorities(QUEUE);
        assertEquals(List.of("9b", "9e", "4a", "4d", "0c"), drain(QUEUE));
    }

    @Test
    void aFifoQueueIgnoresPriorities() throws Exception {
        sendWithPriorities("FIFO");
        assertEquals(List.of("4a", "9b", "0c", "4d", "9e"), drain("FIFO"));
    }

    @Test
    void browsingShowsTheOrderOfDeliveryAndTakesNothing() throws Exception {
        sendWithPriorities(QUEUE);
        List<String> browsed = Jms.texts(Jms.browse(session, QUEUE));
        assertEquals(5, browsed.size());
        assertEquals(browsed, drain(QUEUE));
    }

    @Test
    void aSelectorOnAnIdPicksOnlyThatMessage() throws Exception {
        String correlationId = "ID:" + "00ff80c3" + "fe".repeat(20);
        Message byId = session.createTextMessage("by id");
        Message correlated = session.createTextMessage("correlated");
        correlated.setJMSCorrelationID(correlationId);
        Jms.send(session, QUEUE, "first");
        Jms.send(session, QUEUE, byId);
        Jms.send(session, QUEUE, correlated);

        Map<String, String> expected = Map.of("JMSCorrelationID = '" + correlationId + "'", "correlated",
                "JMSMessageID = '" + byId.getJMSMessageID() + "'", "by id");
        for (String selector : expected.keySet()) {
            try (MessageConsumer consumer = session.createConsumer(session.createQueue(QUEUE), selector)) {
                assertEquals(expected.get(selector), Jms.receive(consumer).getBody(String.class));
                assertNull(consumer.receiveNoWait());
            }
        }
        assertEquals(List.of("first"), drain(QUEUE));
    }

    @Test
    void anExpiredMessageIsNotDelivered() throws Exception {
        Message fleeting = session.createTextMessage("fleeting");
        MessageProducer producer = producer(session);
        producer.send(fleeting, DeliveryMode.PERSISTENT, 4, 200);
        producer.send(session.createTextMessage("lasting"), DeliveryMode.PERSISTENT, 4, 3_600_000);

        // The base classes read, because a JMS client may hide an expired message by itself.
        MQQueue queue = open(QUEUE);
        Await.until("one message has expired", () -> queue.getCurrentDepth() == 1);
        MQMessage left = get(queue, CMQC.MQGMO_NO_PROPERTIES);
        assertEquals("lasting", new String(data(left), UTF_8));
        assertTrue(left.expiry > 0 && left.expiry <= 36_000, "tenths of a second left: " + left.expiry);
        assertReason(CMQC.MQRC_NO_MSG_AVAILABLE, () -> get(queue, CMQC.MQGMO_NO_WAIT));
    }

    @Test
    void onlyPersistentMessagesSurviveARestart() throws Exception {
        Jms.send(session, QUEUE, "kept");
        producer(session).send(session.createTextMessage("lost"), DeliveryMode.NON_PERSISTENT, 4, 0);
        assertEquals(0, gateway.terminate());
        Jms.abandon(connection);
        gateway.restart();
        connection = gateway.connect();
        session = connection.createSession();
        assertEquals(List.of("kept"), drain(QUEUE));
    }

    /** Each text begins with its priority. */
    private void sendWithPriorities(String queue) throws JMSException {
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        for (String text : List.of("4a", "9b", "0c", "4d", "9e")) {
            producer.send(session.createTextMessage(text), DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0);
        }
    }
}
