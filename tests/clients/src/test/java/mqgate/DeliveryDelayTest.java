package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Topic;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Checks that nothing comes early, which holds on a machine of any speed. */
class DeliveryDelayTest extends WithGateway {
    private static final long SHORT = 400;
    private static final long LONG = Duration.ofHours(1).toMillis();

    @Test
    @Tag("core")
    void aDelayedMessageIsHiddenUntilItsTimeAndHoldsNoOtherBack() throws Exception {
        Queue queue = session.createQueue(QUEUE);
        send(queue, "far off", LONG);
        send(queue, "at once", 0);
        assertEquals(List.of("at once"), Jms.texts(Jms.browse(session, QUEUE)));
        assertEquals(List.of("at once"), drain(QUEUE));
        assertComesWhenDue(send(queue, "soon", SHORT), consumer(session));
    }

    @Test
    void aDelayedPublicationReachesEachSubscriberWhenDue() throws Exception {
        Topic topic = session.createTopic("dev/later");
        List<MessageConsumer> subscribers = List.of(session.createConsumer(topic), session.createConsumer(topic));
        send(topic, "far off", LONG);
        long due = send(topic, "soon", SHORT);
        for (MessageConsumer subscriber : subscribers) {
            assertComesWhenDue(due, subscriber);
        }
    }

    @Test
    void delaysOnQueuesAndDurableSubscriptionsSurviveACrash() throws Exception {
        Topic topic = session.createTopic("dev/later");
        session.createSharedDurableConsumer(topic, "later").close();
        Queue queue = session.createQueue(QUEUE);
        send(queue, "far off", LONG);
        send(topic, "far off", LONG);
        long queueDue = send(queue, "soon", 3 * SHORT);
        long topicDue = send(topic, "soon", 3 * SHORT);
        crashAndConnect();
        assertComesWhenDue(queueDue, consumer(session));
        assertComesWhenDue(topicDue, session.createSharedDurableConsumer(topic, "later"));
    }

    @Test
    void aDelayOfMonthsIsNotCutShort() throws Exception {
        send(session.createQueue(QUEUE), "far off", (1L << 32) + 1);
        assertComesWhenDue(send(session.createQueue(QUEUE), "soon", SHORT), consumer(session));
    }

    /** Returns the earliest time of delivery. */
    private long send(Destination destination, String text, long delay) throws JMSException {
        try (MessageProducer producer = session.createProducer(destination)) {
            producer.setDeliveryDelay(delay);
            long due = System.currentTimeMillis() + delay;
            producer.send(session.createTextMessage(text));
            return due;
        }
    }

    private static void assertComesWhenDue(long due, MessageConsumer consumer) throws JMSException {
        Message message = Jms.receive(consumer);
        assertTrue(System.currentTimeMillis() >= due, "it came early");
        assertEquals("soon", message.getBody(String.class));
        assertTrue(message.getJMSDeliveryTime() >= due);
        assertNull(consumer.receiveNoWait());
    }
}
