package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.JMSConsumer;
import javax.jms.JMSContext;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageFormatRuntimeException;
import javax.jms.ObjectMessage;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Bodies, acknowledge modes and the simplified API. */
class SessionsTest extends WithGateway {
    @Test
    @Tag("core")
    void allFiveBodiesSurviveACrash() throws Exception {
        byte[] bytes = randomBytes(300);
        String text = "<gr\u00fc\u00df & \u20ac>";
        try (JMSContext context = gateway.connectionFactory().createContext()) {
            StreamMessage stream = context.createStreamMessage();
            stream.writeLong(Long.MIN_VALUE);
            stream.writeString(text);
            Queue queue = context.createQueue(QUEUE);
            context.createProducer().send(queue, text).send(queue, bytes).send(queue, Map.of("n", 7, "s", text))
                    .send(queue, Duration.ofDays(3)).send(queue, stream);
        }
        crashAndConnect();
        List<Message> got = Jms.receive(session, QUEUE, 5);
        assertEquals(text, assertInstanceOf(TextMessage.class, got.get(0)).getText());
        assertArrayEquals(bytes, assertInstanceOf(BytesMessage.class, got.get(1)).getBody(byte[].class));
        assertEquals(Map.of("n", 7, "s", text), assertInstanceOf(MapMessage.class, got.get(2)).getBody(Map.class));
        assertEquals(Duration.ofDays(3), assertInstanceOf(ObjectMessage.class, got.get(3)).getObject());
        StreamMessage stream = assertInstanceOf(StreamMessage.class, got.get(4));
        assertEquals(Long.MIN_VALUE, stream.readObject());
        assertEquals(text, stream.readObject());
    }

    @ParameterizedTest
    @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE})
    void whatASessionAcknowledgesByItselfStaysConsumed(int mode) throws Exception {
        Jms.send(session, QUEUE, numbered(30).toArray(String[]::new));
        try (Session own = connection.createSession(mode)) {
            assertEquals(numbered(25), Jms.texts(Jms.receive(own, QUEUE, 25)));
        }
        crashAndConnect();
        assertEquals(numbered(30).subList(25, 30), drain(QUEUE));
    }

    @Test
    void aClientAcknowledgementCoversWhatCameBeforeItAndNothingAfter() throws Exception {
        Jms.send(session, QUEUE, "one", "two", "three");
        MessageConsumer consumer = consumer(connection.createSession(Session.CLIENT_ACKNOWLEDGE));
        Jms.receive(consumer);
        Jms.receive(consumer).acknowledge();
        Jms.receive(consumer);
        crashAndConnect();
        assertEquals(List.of("three"), drain(QUEUE));
    }

    @Test
    @Tag("core")
    void contextsCommitRollBackAndRecover() throws Exception {
        try (JMSContext work = gateway.connectionFactory().createContext(JMSContext.SESSION_TRANSACTED);
                JMSContext reader = work.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
            Queue queue = work.createQueue(QUEUE);
            work.createProducer().send(queue, "undone");
            work.rollback();
            work.createProducer().setPriority(7).setProperty("kind", "order").send(queue, "kept");
            JMSConsumer consumer = reader.createConsumer(queue, "kind = 'order' AND JMSPriority = 7");
            assertNull(consumer.receiveNoWait());
            work.commit();
            assertEquals("kept", consumer.receiveBodyNoWait(String.class));
            reader.recover();
            assertTrue(consumer.receiveNoWait().getJMSRedelivered());
            reader.acknowledge();
        }
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void aBodyOfTheWrongTypeStaysForTheNextReceive() throws Exception {
        Jms.send(session, QUEUE, "text");
        try (JMSContext context = gateway.connectionFactory().createContext()) {
            JMSConsumer consumer = context.createConsumer(context.createQueue(QUEUE));
            assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBodyNoWait(byte[].class));
            assertEquals("text", consumer.receiveBodyNoWait(String.class));
        }
        assertEquals(List.of(), drain(QUEUE));
    }
}
