package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.ObjectMessage;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What arrives of a message, and which consumer it reaches. */
interface MessagesContract {
    Clients clients();

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    default void everyKindOfBodyArrives(boolean compressed) throws Exception {
        Session session = clients().session("jms.useCompression=" + compressed);
        String queue = Clients.name();
        String text = "größe \0 😀".repeat(20_000);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[] {1, 2, 3});
        MapMessage map = session.createMapMessage();
        map.setObject("nested", Map.of("list", List.of(1, "two")));
        StreamMessage stream = session.createStreamMessage();
        stream.writeChar('x');
        for (Message message : List.of(session.createTextMessage(text), session.createTextMessage(), bytes, map,
                stream, session.createObjectMessage(new ArrayList<>(List.of(7))), session.createMessage())) {
            Jms.send(session, queue, message);
        }

        List<Message> got = Jms.receive(session, queue, 7);
        assertEquals(text, ((TextMessage) got.get(0)).getText());
        assertNull(((TextMessage) got.get(1)).getText());
        byte[] read = new byte[(int) ((BytesMessage) got.get(2)).getBodyLength()];
        ((BytesMessage) got.get(2)).readBytes(read);
        assertArrayEquals(new byte[] {1, 2, 3}, read);
        assertEquals("{list=[1, two]}", ((MapMessage) got.get(3)).getObject("nested").toString());
        assertEquals('x', ((StreamMessage) got.get(4)).readChar());
        assertEquals(List.of(7), ((ObjectMessage) got.get(5)).getObject());
        assertFalse(got.get(6) instanceof TextMessage || got.get(6) instanceof BytesMessage);
    }

    @Test
    default void headersAndPropertiesArriveAsTheyWereSent() throws Exception {
        Session session = clients().session();
        Queue queue = session.createQueue("a name-that MQ cannot hold " + "x".repeat(40));
        Map<String, Object> properties = Map.of("flag", true, "tiny", (byte) 1, "small", (short) 2, "whole", 3,
                "wide", 4L, "single", 5.5f, "double", 6.5, "text", "é", "JMSXGroupID", "g", "list", List.of(1, 2));
        Message sent = session.createMessage();
        for (var property : properties.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        sent.setJMSCorrelationID("a correlation id that is longer than 24 bytes");
        sent.setJMSType("kind");
        sent.setJMSReplyTo(session.createTopic("replies-here"));
        session.createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);

        Message got = Jms.receive(session.createConsumer(queue));
        for (var property : properties.entrySet()) {
            assertEquals(property.getValue(), got.getObjectProperty(property.getKey()));
        }
        assertEquals(headers(sent), headers(got));
        assertEquals(1, got.getIntProperty("JMSXDeliveryCount"));
    }

    private static List<Object> headers(Message message) throws Exception {
        return List.of(message.getJMSMessageID(), message.getJMSCorrelationID(), message.getJMSType(),
                message.getJMSReplyTo(), message.getJMSDestination(), message.getJMSDeliveryMode(),
                message.getJMSPriority(), message.getJMSExpiration(), message.getJMSTimestamp(),
                message.getJMSRedelivered());
    }

    @Test
    default void selectorsSeeHeadersAndProperties() throws Exception {
        Session session = clients().session();
        Queue queue = session.createQueue(Clients.name());
        List<String> ids = new ArrayList<>();
        for (int number = 0; number < 6; number++) {
            Message message = session.createTextMessage("m" + number);
            message.setIntProperty("number", number);
            message.setStringProperty("JMSXGroupID", "g" + number);
            message.setJMSType("t" + number);
            message.setJMSCorrelationID("the same first twenty-four bytes " + number);
            Jms.send(session, queue.getQueueName(), message);
            ids.add(message.getJMSMessageID());
        }
        List<String> selectors = List.of("number * 2 = 10", "JMSType = 't4'", "JMSMessageID = '" + ids.get(3) + "'",
                "JMSCorrelationID = 'the same first twenty-four bytes 2'", "JMSXGroupID IN ('g1') AND absent IS NULL");
        for (int index = 0; index < selectors.size(); index++) {
            try (MessageConsumer consumer = session.createConsumer(queue, selectors.get(index))) {
                assertEquals("m" + (5 - index), ((TextMessage) Jms.receive(consumer)).getText());
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2, 500})
    default void aBrowserSeesAllAndTakesNothing(int prefetch) throws Exception {
        Session session = clients().session("jms.prefetchPolicy.queueBrowserPrefetch=" + prefetch);
        String queue = Clients.name();
        assertEquals(List.of(), Jms.browse(session, queue));
        Jms.send(session, queue, "a", "b", "c", "d", "e");
        assertEquals(List.of("a", "b", "c", "d", "e"), Jms.texts(Jms.browse(session, queue)));
        var selected = session.createBrowser(session.createQueue(queue), "JMSPriority > 4").getEnumeration();
        assertFalse(selected.hasMoreElements());
        assertEquals(5, clients().drain(queue).size());
    }

    @Test
    default void aPullWaitsAsLongAsItSays() throws Exception {
        Session session = clients().session(Clients.PULL);
        String queue = Clients.name();
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        assertNull(consumer.receiveNoWait());
        assertNull(consumer.receive(20));
        Jms.send(session, queue, "a", "b");
        assertEquals("a", ((TextMessage) consumer.receive()).getText());
        assertEquals(List.of("b"), clients().drain(queue));
    }

    @Test
    default void anExpiredMessageIsNotDelivered() throws Exception {
        Session session = clients().session();
        Queue queue = session.createQueue(Clients.name());
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(queue);
        Message brief = session.createTextMessage("brief".repeat(1000));
        producer.send(brief, DeliveryMode.NON_PERSISTENT, 4, 100);
        producer.send(session.createTextMessage("lasting"));
        Await.until("it has expired", () -> System.currentTimeMillis() > brief.getJMSExpiration());
        assertEquals("lasting", ((TextMessage) Jms.receive(consumer)).getText());
    }

    @Test
    default void aGroupStaysWithOneConsumerUntilThatCloses() throws Exception {
        Session session = clients().session();
        Queue queue = session.createQueue(Clients.name());
        MessageConsumer owner = session.createConsumer(queue);
        sendInGroup(session, queue, "first");
        Jms.receive(owner);
        MessageConsumer other = session.createConsumer(queue);
        for (int count = 0; count < 6; count++) {
            sendInGroup(session, queue, "more");
        }
        for (int count = 0; count < 6; count++) {
            Jms.receive(owner);
        }
        owner.close();
        sendInGroup(session, queue, "last");
        assertEquals("last", ((TextMessage) Jms.receive(other)).getText());
    }

    private static void sendInGroup(Session session, Queue queue, String text) throws Exception {
        Message message = session.createTextMessage(text);
        message.setStringProperty("JMSXGroupID", "group");
        Jms.send(session, queue.getQueueName(), message);
    }

    @Test
    default void anExclusiveConsumerGetsEverythingUntilItCloses() throws Exception {
        Session session = clients().session();
        String queue = Clients.name();
        Queue exclusive = session.createQueue(queue + "?consumer.exclusive=true");
        MessageConsumer first = session.createConsumer(exclusive);
        MessageConsumer second = session.createConsumer(exclusive);
        Jms.send(session, queue, "a", "b", "c");
        assertEquals(List.of("a", "b"), Jms.texts(List.of(Jms.receive(first), Jms.receive(first))));
        first.close();
        assertEquals("c", ((TextMessage) Jms.receive(second)).getText());
    }

    @Test
    default void idleConsumersShareWhatIsCommittedTogether() throws Exception {
        String queue = Clients.name();
        Session session = clients().session();
        List<MessageConsumer> consumers = List.of(session.createConsumer(session.createQueue(queue)),
                session.createConsumer(session.createQueue(queue)));
        // Having been quick before a lull gives neither a claim to more.
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (int round = 0; round < 200; round++) {
            for (MessageConsumer consumer : consumers) {
                producer.send(session.createTextMessage("quick"));
                assertEquals("quick", ((TextMessage) Jms.receive(consumer)).getText());
            }
        }
        Thread.sleep(200);
        Session sender = clients().session(Session.SESSION_TRANSACTED);
        Jms.send(sender, queue, Collections.nCopies(10, "job").toArray(String[]::new));
        sender.commit();
        for (MessageConsumer consumer : consumers) {
            assertEquals("job", ((TextMessage) Jms.receive(consumer)).getText());
        }
    }
}
