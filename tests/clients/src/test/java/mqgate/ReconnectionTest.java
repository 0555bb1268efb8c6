package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.Topic;
import javax.jms.TransactionRolledBackException;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import mqgate.support.Threads;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The client's automatic reconnection. It waits over a second before it tries, so one restart serves many checks. */
class ReconnectionTest extends WithGateway {
    private static final int MQCLOSE_REPLY = 0x94;

    private Connection lasting;

    @BeforeEach
    void connectLastingly() throws JMSException {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setClientReconnectOptions(WMQConstants.WMQ_CLIENT_RECONNECT);
        factory.setClientReconnectTimeout((int) Await.DEADLINE.toSeconds());
        lasting = factory.createConnection();
        lasting.setClientID("desk");
        lasting.start();
    }

    @AfterEach
    void closeLasting() throws JMSException {
        lasting.close();
    }

    @Tag("core")
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void producersReceivesAndListenersCarryOnAfterARestart(boolean orderly) throws Exception {
        Session sending = lasting.createSession();
        MessageProducer producer = producer(sending);
        MessageConsumer consumer = consumer(lasting.createSession());
        producer.send(sending.createTextMessage("before"));
        assertEquals("before", Jms.receive(consumer).getBody(String.class));
        List<Message> heard = new CopyOnWriteArrayList<>();
        lasting.createSession().createConsumer(session.createQueue(OTHER_QUEUE)).setMessageListener(heard::add);
        Jms.send(session, OTHER_QUEUE, "before");
        Await.until("the listener has heard", () -> heard.size() == 1);
        // A stop waits for the listener's acknowledgement.
        lasting.stop();
        lasting.start();
        Future<Message> blocked = Threads.inBackground(() -> {
            try {
                return consumer.receive();
            } catch (TransactionRolledBackException interrupted) {
                // The client itself rolls back the first persistent message of a receive that the break found waiting.
                return consumer.receive();
            }
        });

        if (orderly) {
            assertEquals(0, gateway.terminate());
        }
        crashAndConnect();
        producer.send(sending.createTextMessage("after"));
        assertEquals("after", Await.result(blocked).getBody(String.class));
        Jms.send(session, OTHER_QUEUE, "after", "and on");
        Await.until("the listener hears again", () -> Jms.texts(heard).contains("and on"));
        assertEquals(List.of("before", "after", "and on"), Jms.texts(heard));
    }

    @Test
    void subscriptionsAndTemporaryQueuesCarryOnAfterACrash() throws Exception {
        Session own = lasting.createSession();
        Topic topic = own.createTopic("dev/news");
        MessageConsumer durable = own.createDurableConsumer(topic, "reader");
        MessageConsumer passing = own.createConsumer(topic);
        MessageConsumer shared = own.createSharedDurableConsumer(topic, "team");
        MessageProducer publisher = own.createProducer(topic);
        TemporaryQueue temporary = own.createTemporaryQueue();
        MessageConsumer replies = own.createConsumer(temporary);
        publisher.send(own.createTextMessage("before"));

        crashAndConnect();
        publisher.send(own.createTextMessage("after"));
        assertEquals(List.of("before", "after"), Jms.texts(Jms.drain(durable)));
        assertEquals(List.of("before", "after"), Jms.texts(Jms.drain(shared)));
        assertEquals(List.of("after"), Jms.texts(Jms.drain(passing)));
        session.createProducer(temporary).send(session.createTextMessage("reply"));
        assertEquals("reply", Jms.receive(replies).getBody(String.class));
    }

    @Test
    void aTransactionInFlightIsReportedAsRolledBack() throws Exception {
        Jms.send(session, QUEUE, "request");
        Session work = lasting.createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = consumer(work);
        Jms.receive(consumer);
        Jms.send(work, OTHER_QUEUE, "lost answer");

        crashAndConnect();
        assertThrows(TransactionRolledBackException.class, work::commit);
        assertEquals("request", Jms.receive(consumer).getBody(String.class));
        Jms.send(work, OTHER_QUEUE, "answer");
        work.commit();
        assertEquals(List.of("answer"), drain(OTHER_QUEUE));
        assertEquals(List.of(), drain(QUEUE));
    }

    /** The client closes such a listener after it has asked for the next message. */
    @Test
    void aListenerWhoseAcknowledgementIsCutOffLosesNoMessage() throws Exception {
        List<Message> heard = new CopyOnWriteArrayList<>();
        try (Relay relay = Relay.to(gateway.port())) {
            MQConnectionFactory factory = relay.connectionFactory();
            factory.setClientReconnectOptions(WMQConstants.WMQ_CLIENT_RECONNECT);
            try (Connection own = factory.createConnection()) {
                Jms.send(session, QUEUE, "first", "second");
                consumer(own.createSession()).setMessageListener(message -> {
                    heard.add(message);
                    if (heard.size() == 1) {
                        relay.cut();
                    }
                });
                own.start();
                Await.until("the client is back, and closes the listener or goes on", () -> heard.size() > 1
                        || Segment.split(relay.bytes(1, Direction.TO_CLIENT)).stream()
                                .anyMatch(segment -> segment.type() == MQCLOSE_REPLY));
            }
        }
        heard.remove(0);
        heard.addAll(Jms.drain(session, QUEUE));
        assertEquals(List.of("first", "second"), Jms.texts(heard), "the first was never acknowledged");
    }

    @Test
    void aDurableSubscriberComesBackAfterItsSocketIsCut() throws Exception {
        try (Relay relay = Relay.to(gateway.port())) {
            MQConnectionFactory factory = relay.connectionFactory();
            factory.setClientReconnectOptions(WMQConstants.WMQ_CLIENT_RECONNECT_Q_MGR);
            factory.setClientID("remote desk");
            try (Connection own = factory.createConnection()) {
                own.start();
                Topic topic = session.createTopic("dev/news");
                MessageConsumer subscriber = own.createSession().createDurableConsumer(topic, "reader");
                relay.cut();
                session.createProducer(topic).send(session.createTextMessage("meanwhile"));
                assertEquals("meanwhile", Jms.receive(subscriber).getBody(String.class));
            }
        }
    }
}
