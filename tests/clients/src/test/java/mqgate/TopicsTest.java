package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.msg.client.jms.JmsConstants;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.List;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.Topic;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TopicsTest extends WithGateway {
    private static final String NEWS = "dev/news";
    private static final String NAME = "reader";

    @Test
    @Tag("core")
    void wildcardsStandForLevels() throws Exception {
        assertMatches(session, Map.of(
                "dev/a", List.of("dev/a"),
                "dev/+", List.of("dev/a", "dev/ab"),
                "dev/a/#", List.of("dev/a", "dev/a/x", "dev/a/b/x"),
                "dev/+/x", List.of("dev/a/x"),
                "dev/#/x", List.of("dev/a/x", "dev/a/b/x"),
                "dev/a+", List.of()));
    }

    @Test
    void wildcardsStandForCharactersIfTheClientAsks() throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setWildcardFormat(WMQConstants.WMQ_WILDCARD_CHAR_ONLY);
        try (Connection own = factory.createConnection()) {
            own.start();
            assertMatches(own.createSession(),
                    Map.of("dev/a?", List.of("dev/ab"), "dev/*x", List.of("dev/a/x", "dev/a/b/x")));
        }
    }

    @Test
    void aSubscriberGetsWhatIsCommittedWhileItExists() throws Exception {
        publish(session, NEWS, "before");
        MessageConsumer subscriber = session.createConsumer(topic(NEWS));
        Session work = transacted();
        publish(work, NEWS, "undone");
        work.rollback();
        publish(work, NEWS, "kept");
        assertNull(subscriber.receiveNoWait());
        work.commit();
        Message message = Jms.receive(subscriber);
        assertEquals("kept", message.getBody(String.class));
        assertEquals(NEWS, ((Topic) message.getJMSDestination()).getTopicName().replace("topic://", ""));
        assertNull(subscriber.receiveNoWait());
    }

    @Test
    @Tag("core")
    void aDurableSubscriptionKeepsItsMessagesAndSelectorAcrossACrash() throws Exception {
        assertEquals(List.of(), visit(NEWS, "text <> 'skipped'"));
        publish(session, NEWS, "before", "skipped");
        crashAndConnect();
        publish(session, NEWS, "skipped", "after");
        assertEquals(List.of("before", "after"), visit(NEWS, "text <> 'skipped'"));
        crashAndConnect();
        assertEquals(List.of(), visit(NEWS, "text <> 'skipped'"));
    }

    @Test
    void aSubscriberSelectsByTheCorrelationIdThatThePublisherSet() throws Exception {
        for (String id : List.of("ID:" + "0a".repeat(24), "plain")) {
            MessageConsumer subscriber = session.createConsumer(topic(NEWS), "JMSCorrelationID = '" + id + "'");
            Message message = session.createTextMessage("wanted");
            message.setJMSCorrelationID(id);
            publish(session, NEWS, "other");
            session.createProducer(topic(NEWS)).send(message);
            List<Message> received = Jms.drain(subscriber);
            assertEquals(List.of("wanted"), Jms.texts(received));
            assertEquals(id, received.get(0).getJMSCorrelationID());
        }
    }

    @Test
    void anotherSelectorOrTopicStartsADurableSubscriptionAfresh() throws Exception {
        visit(NEWS, null);
        publish(session, NEWS, "new");
        assertEquals(List.of(), visit(NEWS, "text = 'new'"));
        publish(session, NEWS, "old", "new");
        assertEquals(List.of("new"), visit(NEWS, "text = 'new'"));
        publish(session, NEWS, "new");
        assertEquals(List.of(), visit("dev/sport", "text = 'new'"));
        crashAndConnect();
        publish(session, NEWS, "new");
        publish(session, "dev/sport", "new");
        assertEquals(List.of("new"), visit("dev/sport", "text = 'new'"));
    }

    @Test
    void unsubscribingEndsADurableSubscriptionThatIsNotInUse() throws Exception {
        try (Connection own = identified()) {
            Session reader = own.createSession();
            MessageConsumer subscriber = reader.createDurableConsumer(topic(NEWS), NAME);
            assertThrows(JMSException.class, () -> own.createSession().createDurableConsumer(topic(NEWS), NAME));
            assertThrows(JMSException.class, () -> own.createSession().unsubscribe(NAME));
            publish(session, NEWS, "unread");
            subscriber.close();
            reader.unsubscribe(NAME);
            assertThrows(InvalidDestinationException.class, () -> reader.unsubscribe(NAME));
        }
        crashAndConnect();
        publish(session, NEWS, "unheard");
        assertEquals(List.of(), visit(NEWS, null));
    }

    @Test
    @Tag("core")
    void aSharedSubscriptionSplitsItsMessagesAndEndsWithItsLastConsumer() throws Exception {
        MessageConsumer first = session.createSharedConsumer(topic(NEWS), NAME);
        try (Connection other = gateway.connect()) {
            MessageConsumer second = other.createSession().createSharedConsumer(topic(NEWS), NAME);
            publish(session, NEWS, numbered(4).toArray(String[]::new));
            assertEquals(numbered(2), Jms.texts(List.of(Jms.receive(first), Jms.receive(second))));
            first.close();
            assertEquals("message 2", Jms.receive(second).getBody(String.class));
        }
        assertNull(session.createSharedConsumer(topic(NEWS), NAME).receiveNoWait());
    }

    @Test
    void aSharedDurableSubscriptionSurvivesItsConsumersAndACrash() throws Exception {
        session.createSharedDurableConsumer(topic(NEWS), NAME).close();
        publish(session, NEWS, numbered(3).toArray(String[]::new));
        crashAndConnect();
        try (Connection other = gateway.connect();
                MessageConsumer first = session.createSharedDurableConsumer(topic(NEWS), NAME)) {
            MessageConsumer second = other.createSession().createSharedDurableConsumer(topic(NEWS), NAME);
            assertEquals(numbered(2), Jms.texts(List.of(Jms.receive(first), Jms.receive(second))));
            assertThrows(JMSException.class, () -> session.createSharedDurableConsumer(topic("dev/sport"), NAME));
        }
        session.unsubscribe(NAME);
        assertNull(session.createSharedDurableConsumer(topic(NEWS), NAME).receiveNoWait());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aNoLocalSubscriberMissesOnlyItsOwnConnectionsPublications(boolean durable) throws Exception {
        try (Connection own = identified()) {
            Session reader = own.createSession();
            MessageConsumer subscriber = durable ? reader.createDurableConsumer(topic(NEWS), NAME, null, true)
                    : reader.createConsumer(topic(NEWS), null, true);
            publish(reader, NEWS, "own session");
            publish(own.createSession(), NEWS, "own connection");
            publish(session, NEWS, "foreign");
            assertEquals(List.of("foreign"), Jms.texts(Jms.drain(subscriber)));
        }
    }

    @Test
    void theLastRetainedPublicationGreetsNewSubscribersAlsoAfterACrash() throws Exception {
        for (String text : List.of("replaced", "retained")) {
            Message message = session.createTextMessage(text);
            message.setIntProperty(JmsConstants.JMS_IBM_RETAIN, JmsConstants.RETAIN_PUBLICATION);
            session.createProducer(topic(NEWS)).send(message);
        }
        publish(session, NEWS, "passing");
        assertEquals(List.of("retained"), Jms.texts(Jms.drain(session.createConsumer(topic(NEWS)))));
        crashAndConnect();
        assertEquals(List.of("retained"), Jms.texts(Jms.drain(session.createConsumer(topic("dev/#")))));
    }

    private void assertMatches(Session reader, Map<String, List<String>> expected) throws JMSException {
        for (Map.Entry<String, List<String>> row : expected.entrySet()) {
            try (MessageConsumer subscriber = reader.createConsumer(reader.createTopic(row.getKey()))) {
                for (String name : List.of("dev/a", "dev/ab", "dev/a/x", "dev/a/b/x")) {
                    publish(session, name, name);
                }
                assertEquals(row.getValue(), Jms.texts(Jms.drain(subscriber)), row.getKey());
            }
        }
    }

    /** Connects as the durable subscriber, takes what is there and leaves. */
    private List<String> visit(String name, String selector) throws JMSException {
        try (Connection own = identified()) {
            return Jms.texts(Jms.drain(own.createSession().createDurableConsumer(topic(name), NAME, selector, false)));
        }
    }

    private Connection identified() throws JMSException {
        Connection own = gateway.connectionFactory().createConnection();
        own.setClientID("desk");
        own.start();
        return own;
    }

    private Topic topic(String name) throws JMSException {
        return session.createTopic(name);
    }

    private void publish(Session owner, String name, String... texts) throws JMSException {
        try (MessageProducer producer = owner.createProducer(topic(name))) {
            for (String text : texts) {
                Message message = owner.createTextMessage(text);
                message.setStringProperty("text", text);
                producer.send(message);
            }
        }
    }
}
