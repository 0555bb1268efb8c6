package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.InvalidClientIDException;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.Topic;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Topics, subscriptions, temporary destinations and client ids. */
interface DestinationsContract {
    Clients clients();

    private static void publish(Session session, String topic, String text) throws JMSException {
        Message message = session.createTextMessage(text);
        message.setStringProperty("text", text);
        session.createProducer(session.createTopic(topic)).send(message);
    }

    private static String next(MessageConsumer consumer) throws JMSException {
        return ((TextMessage) Jms.receive(consumer)).getText();
    }

    @Test
    default void eachSubscriberGetsWhatItsWildcardsAndSelectorCover() throws Exception {
        String root = Clients.name();
        Session session = clients().session();
        MessageConsumer one = session.createConsumer(session.createTopic(root + ".*"));
        MessageConsumer all = session.createConsumer(session.createTopic(root + ".>"));
        MessageConsumer selective = session.createConsumer(session.createTopic(root + ".>"), "text = 'near'");
        publish(session, root + ".a.b", "deep");
        publish(session, root + ".a", "near");

        Message deep = Jms.receive(all);
        assertEquals(session.createTopic(root + ".a.b"), deep.getJMSDestination());
        assertEquals(List.of("near", "near", "near"), List.of(next(one), next(all), next(selective)));
    }

    @Test
    default void noLocalPassesOverTheOwnConnection() throws Exception {
        String topic = Clients.name();
        Session session = clients().session();
        MessageConsumer consumer = session.createConsumer(session.createTopic(topic), "text <> 'x' OR FALSE", true);
        publish(session, topic, "own");
        publish(clients().session(), topic, "foreign");
        assertEquals("foreign", next(consumer));
    }

    @Test
    default void aDurableSubscriptionCollectsUntilItIsChangedOrEnded() throws Exception {
        String name = Clients.name();
        Session publisher = clients().session();
        Topic topic = publisher.createTopic(name);
        try (Connection first = clients().connect("jms.clientID=" + name)) {
            first.createSession(false, Session.AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "s");
        }
        publish(publisher, name, "while away");
        Session session = clients().session("jms.clientID=" + name);
        try (MessageConsumer consumer = session.createDurableSubscriber(topic, "s")) {
            assertEquals("while away", next(consumer));
            assertThrows(JMSException.class, () -> session.createDurableSubscriber(topic, "s"));
            assertThrows(JMSException.class, () -> session.unsubscribe("s"));
        }
        publish(publisher, name, "old");
        try (MessageConsumer changed = session.createDurableSubscriber(topic, "s", "text <> ''", false)) {
            publish(publisher, name, "new");
            assertEquals("new", next(changed));
        }
        session.unsubscribe("s");
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("s"));
    }

    @Test
    default void aClientIdIsHeldByOneConnectionAtATime() throws Exception {
        String option = "jms.clientID=" + Clients.name();
        Connection holder = clients().connect(option);
        assertThrows(InvalidClientIDException.class, () -> clients().connect(option));
        holder.close();
        assertEquals(option, "jms.clientID=" + clients().connect(option).getClientID());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    default void aReplyReachesATemporaryDestinationUntilItsConnectionEnds(boolean topic) throws Exception {
        String queue = Clients.name();
        ActiveMQConnection responder = clients().connect();
        Session answering = responder.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Connection requester = clients().connect();
        Session asking = requester.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Destination replies = topic ? asking.createTemporaryTopic() : asking.createTemporaryQueue();
        Message request = asking.createTextMessage("question");
        request.setJMSReplyTo(replies);
        Jms.send(asking, queue, request);
        MessageConsumer consumer = asking.createConsumer(replies,
                "JMSCorrelationID = '" + request.getJMSMessageID() + "'");

        Message got = Jms.receive(answering, queue);
        Message reply = answering.createTextMessage("answer");
        reply.setJMSCorrelationID(got.getJMSMessageID());
        Await.until("the responder has heard of it", () -> !responder.isDeleted((ActiveMQDestination) replies));
        answering.createProducer(got.getJMSReplyTo()).send(reply);
        assertEquals("answer", next(consumer));
        assertThrows(InvalidDestinationException.class, () -> answering.createConsumer(got.getJMSReplyTo()));

        requester.close();
        Await.until("the responder hears of its end", () -> responder.isDeleted((ActiveMQDestination) replies));
    }

    @Test
    default void aQueueCanBeDestroyedWithItsMessages() throws Exception {
        String queue = Clients.name();
        ActiveMQConnection connection = clients().connect();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        Jms.send(session, queue, "old");
        connection.destroyDestination(new ActiveMQQueue(queue));
        Jms.send(session, queue, "new");
        assertEquals(List.of("new"), clients().drain(queue));
    }
}
