package mqgate.weblogic;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.DeliveryMode;
import javax.jms.IllegalStateRuntimeException;
import javax.jms.JMSConsumer;
import javax.jms.JMSContext;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.ResourceAllocationException;
import javax.jms.Session;
import javax.jms.Topic;
import javax.jms.TopicConnection;
import javax.jms.TopicSession;
import javax.jms.XAConnection;
import javax.jms.XAConnectionFactory;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import weblogic.jms.extensions.WLJMSContext;
import weblogic.jms.extensions.WLJMSProducer;
import weblogic.jms.extensions.WLMessage;
import weblogic.jms.extensions.WLMessageProducer;
import weblogic.jms.extensions.WLSession;
import weblogic.jms.extensions.XMLMessage;

/** Redelivery, delays, factories' defaults and the rest of the extensions. */
class DeliveryTest extends WithDomain {
    private static final long HOUR = 3_600_000;
    private static final String LIMITED = "<delivery-failure-params><error-destination>Errors</error-destination>"
            + "<redelivery-limit>2</redelivery-limit></delivery-failure-params>";

    @Override
    String module() {
        return Stream.of("Plain", "Errors", "Parked", "Later").map(name -> Domain.queue(name, ""))
                .collect(Collectors.joining())
                + Domain.queue("Limited", LIMITED + "<delivery-params-overrides><redelivery-delay>20</redelivery-delay>"
                        + "</delivery-params-overrides>")
                + Domain.queue("Unlimited", LIMITED.replace(">2<", ">-1<"))
                + Domain.queue("Small", "<quota>One</quota>")
                + "<quota name='One'><messages-maximum>1</messages-maximum></quota>"
                + "<topic name='News'><jndi-name>jms/News</jndi-name>" + LIMITED + "</topic>"
                + Domain.factory("Tuned", "<default-delivery-params><default-priority>7</default-priority>"
                        + "<default-delivery-mode>Non-Persistent</default-delivery-mode>"
                        + "<default-time-to-live>3600000</default-time-to-live>"
                        + "<default-redelivery-delay>3600000</default-redelivery-delay></default-delivery-params>"
                        + "<client-params><client-id>till 1 &amp; 2</client-id></client-params>");
    }

    @ParameterizedTest
    @ValueSource(strings = {"rollback", "recover", "listener"})
    void theDestinationsDelayAndLimitApplyAndThenItsErrorDestination(String way) throws Exception {
        Jms.send(session, "Limited", way);
        WLSession own = (WLSession) connection.createSession(way.equals("rollback"),
                way.equals("recover") ? Session.CLIENT_ACKNOWLEDGE : Session.AUTO_ACKNOWLEDGE);
        own.setRedeliveryDelay(HOUR);
        MessageConsumer consumer = own.createConsumer(queue("Limited"));
        List<Message> seen = new CopyOnWriteArrayList<>();
        if (way.equals("listener")) {
            consumer.setMessageListener(message -> {
                seen.add(message);
                throw new IllegalArgumentException("expected by the test");
            });
        }
        while (!way.equals("listener") && seen.size() < 3) {
            seen.add(Jms.receive(consumer));
            if (own.getTransacted()) {
                own.rollback();
            } else {
                own.recover();
            }
        }
        assertEquals(way, text(Jms.receive(session, "Errors")));
        assertEquals(3, seen.size());
        assertEquals(3, seen.get(2).getIntProperty("JMSXDeliveryCount"));
    }

    @Test
    void aProducersLimitAppliesAndATopicsToo() throws Exception {
        Session work = transacted();
        WLMessageProducer producer = producer("Unlimited");
        producer.setRedeliveryLimit(0);
        producer.send(session.createTextMessage("once"));
        assertEquals(0, ((WLMessage) Jms.receive(work.createConsumer(queue("Unlimited")))).getJMSRedeliveryLimit());
        work.rollback();
        assertEquals("once", text(Jms.receive(session, "Errors")));

        Topic news = (Topic) jndi.lookup("jms/News");
        MessageConsumer subscriber = work.createConsumer(news);
        session.createProducer(news).send(session.createTextMessage("news"));
        for (int count = 0; count < 3; count++) {
            Jms.receive(subscriber);
            work.rollback();
        }
        assertEquals("news", text(Jms.receive(session, "Errors")));
    }

    @Test
    void aFactorysDefaultsApplyAndOthersPassAMessageThatWaitsOutItsSessionsDelay() throws Exception {
        Connection tuned = connect("jms/Tuned");
        assertEquals("till 1 & 2", tuned.getClientID());
        Session work = tuned.createSession(Session.SESSION_TRANSACTED);
        Jms.send(work, "Parked", "first", "second");
        work.commit();
        MessageConsumer consumer = work.createConsumer(queue("Parked"));
        Message first = Jms.receive(consumer);
        assertEquals(List.of(7, DeliveryMode.NON_PERSISTENT, HOUR), List.of(first.getJMSPriority(),
                first.getJMSDeliveryMode(), first.getJMSExpiration() - first.getJMSTimestamp()));
        work.rollback();
        ((WLSession) work).setRedeliveryDelay(1);
        assertEquals("second", text(Jms.receive(consumer)));
        work.rollback();
        assertEquals("second", text(Jms.receive(consumer)));
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void aTimeToDeliverKeepsAMessageBackAndIsNotPassedOn() throws Exception {
        WLMessageProducer producer = producer("Later");
        producer.setTimeToDeliver(HOUR);
        producer.send(session.createTextMessage("late"));
        producer.setDeliveryDelay(50);
        producer.send(session.createTextMessage("soon"));
        Message soon = Jms.receive(session, "Later");
        assertEquals("soon", text(soon));
        assertTrue(soon.getJMSDeliveryTime() >= soon.getJMSTimestamp() + 50);
        assertFalse(soon.propertyExists("AMQ_SCHEDULED_DELAY"));
        assertEquals(List.of(), Jms.drain(session, "Later"));
    }

    @Test
    void aQueueIgnoresPriorityAndBrowsingNeitherCommitsNorNeedsAStart() throws Exception {
        WLMessageProducer producer = producer("Plain");
        producer.send(session.createTextMessage("low"), DeliveryMode.PERSISTENT, 0, 0);
        producer.send(session.createTextMessage("high"), DeliveryMode.PERSISTENT, 9, 0);
        connection.stop();
        Session work = transacted();
        Jms.send(work, "Plain", "uncommitted");
        assertEquals(List.of("low", "high"), Jms.texts(Jms.browse(work, "Plain")));
        work.rollback();
        MessageConsumer consumer = session.createConsumer(queue("Plain"));
        assertNull(consumer.receive(20));
        connection.start();
        assertEquals(List.of("low", "high"), Jms.texts(Jms.drain(consumer)));
    }

    @Test
    void aWaitingReceiveEndsAtItsTimeoutDespiteAStopOrAtAClose() throws Exception {
        MessageConsumer consumer = session.createConsumer(queue("Plain"));
        Future<Message> timed = Threads.inBackground(() -> consumer.receive(300));
        assertNull(connection.createSession().createConsumer(queue("Plain")).receive(50));
        connection.stop();
        assertNull(Await.result(timed));

        connection.start();
        AtomicReference<Thread> receiver = new AtomicReference<>();
        Future<Message> endless = Threads.inBackground(() -> {
            receiver.set(Thread.currentThread());
            return consumer.receive();
        });
        Await.until("it waits", () -> receiver.get() != null
                && receiver.get().getState() == Thread.State.TIMED_WAITING);
        consumer.close();
        assertNull(Await.result(endless));
    }

    @Test
    void aConsumerChangesBetweenListeningAndReceiving() throws Exception {
        MessageConsumer consumer = connection.createSession().createConsumer(queue("Plain"));
        List<Message> heard = new CopyOnWriteArrayList<>();
        assertNull(consumer.receiveNoWait());
        consumer.setMessageListener(heard::add);
        Jms.send(session, "Plain", "heard");
        Await.until("the listener has it", () -> heard.size() == 1);
        consumer.setMessageListener(null);
        Jms.send(session, "Plain", "received", "left");
        assertEquals("received", text(Jms.receive(consumer)));
        assertEquals("left", text(Jms.receive(session, "Plain")));
    }

    @Test
    void aSendOverQuotaWaitsForItsTimeoutAndLeavesTheTransactionUsable() throws Exception {
        Session work = transacted();
        WLMessageProducer producer = (WLMessageProducer) work.createProducer(queue("Small"));
        producer.send(work.createTextMessage("1"));
        assertThrows(ResourceAllocationException.class, () -> producer.send(work.createTextMessage("refused")));
        work.commit();
        producer.setSendTimeout(HOUR);
        Future<?> waiting = Threads.inBackground(() -> {
            producer.send(work.createTextMessage("2"));
            work.commit();
            return null;
        });
        assertEquals(List.of("1", "2"), Jms.texts(Jms.receive(session, "Small", 2)));
        Await.result(waiting);
    }

    @Test
    void aForwardedMessageKeepsItsIdTimestampAndKind() throws Exception {
        XMLMessage sent = ((WLSession) session).createXMLMessage("<a>😀</a>");
        sent.setJMSReplyTo(session.createTemporaryQueue());
        producer("Plain").send(sent);
        producer("Errors").forward(Jms.receive(session, "Plain"));
        XMLMessage again = (XMLMessage) Jms.receive(session, "Errors");
        assertEquals(List.of(sent.getJMSMessageID(), sent.getJMSTimestamp(), "<a>😀</a>"),
                List.of(again.getJMSMessageID(), again.getJMSTimestamp(), again.getText()));
        assertFalse(again.getPropertyNames().hasMoreElements());

        connect(Domain.FACTORY).createSession().createProducer(again.getJMSReplyTo()).send(again);
        assertEquals("<a>😀</a>", text(Jms.receive(session.createConsumer(sent.getJMSReplyTo()))));
    }

    @Test
    void aDurableSubscriptionOutlastsItsConnection() throws Exception {
        Topic news = (Topic) jndi.lookup("jms/News");
        try (TopicConnection first = (TopicConnection) connect("jms/Tuned")) {
            first.createTopicSession(false, WLSession.NO_ACKNOWLEDGE).createDurableSubscriber(news, "all");
        }
        ((TopicSession) session).createPublisher(news).publish(session.createTextMessage("kept"));
        WLSession again = (WLSession) connect("jms/Tuned").createSession();
        try (MessageConsumer subscriber = again.createDurableSubscriber(news, "all")) {
            assertEquals("kept", text(Jms.receive(subscriber)));
        }
        again.unsubscribe(news, "all");
    }

    private record Branch(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier) implements Xid {
    }

    @Test
    void anXaBranchMovesAMessageOrGivesItBack() throws Exception {
        Jms.send(session, "Limited", "moved");
        try (XAConnection xa = ((XAConnectionFactory) jndi.lookup(Domain.XA_FACTORY)).createXAConnection()) {
            xa.start();
            XASession own = xa.createXASession();
            XAResource resource = own.getXAResource();
            MessageConsumer consumer = own.getSession().createConsumer(queue("Limited"));
            for (byte attempt = 1; attempt <= 2; attempt++) {
                Xid branch = new Branch(1, new byte[] {attempt}, new byte[] {1});
                resource.start(branch, XAResource.TMNOFLAGS);
                Message message = Jms.receive(consumer);
                assertEquals(attempt, message.getIntProperty("JMSXDeliveryCount"));
                own.createProducer(queue("Plain")).send(message);
                resource.end(branch, XAResource.TMSUCCESS);
                assertEquals(XAResource.XA_OK, resource.prepare(branch));
                assertEquals(1, resource.recover(XAResource.TMSTARTRSCAN).length);
                if (attempt == 1) {
                    resource.rollback(branch);
                } else {
                    resource.commit(branch, false);
                }
            }
        }
        assertEquals(List.of("moved"), Jms.texts(Jms.drain(session, "Plain")));
        assertEquals(List.of(), Jms.drain(session, "Limited"));
    }

    @Test
    void aContextHasItsFactorysDefaultsAndTheExtensions() throws Exception {
        ConnectionFactory factory = (ConnectionFactory) jndi.lookup("jms/Tuned");
        JMSContext first = factory.createContext();
        try (WLJMSContext work = (WLJMSContext) first.createContext(JMSContext.SESSION_TRANSACTED)) {
            WLJMSProducer ordered = ((WLJMSProducer) first.createProducer()).setUnitOfOrder("book");
            first.createProducer().setProperty("n", 1).send(queue("Plain"), Map.of("k", "v"));
            ordered.setDeliveryDelay(1).send(queue("Plain"), "text");
            first.close();
            assertThrows(IllegalStateRuntimeException.class, first::createProducer);

            work.setRedeliveryDelay(0);
            JMSConsumer consumer = work.createConsumer(queue("Plain"));
            consumer.receive(HOUR);
            work.rollback();
            WLMessage map = (WLMessage) consumer.receive(HOUR);
            assertEquals(List.of(Map.of("k", "v"), 1, 7),
                    List.of(map.getBody(Map.class), map.getIntProperty("n"), map.getJMSPriority()));
            assertNull(map.getUnitOfOrder());
            assertEquals("book", ((WLMessage) consumer.receive(HOUR)).getUnitOfOrder());
            work.commit();
        }
    }
}
