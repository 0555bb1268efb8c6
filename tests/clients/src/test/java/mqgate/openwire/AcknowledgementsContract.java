package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.ServerSession;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Acknowledgements, redelivery, and local and XA transactions. */
interface AcknowledgementsContract {
    Clients clients();

    String deadLetterQueue();

    @ParameterizedTest
    @CsvSource({"0, 1, false", "0, 4, false", "1, 1, false", "1, 10, true", "2, 4, false", "3, 4, false",
        "4, 4, false"})
    default void everyModeTakesMoreThanItsPrefetchOnceAndInOrder(int mode, int prefetch, boolean optimized)
            throws Exception {
        String queue = Clients.name();
        List<String> texts = IntStream.range(0, 25).mapToObj(Integer::toString).toList();
        Jms.send(clients().session("jms.useAsyncSend=true"), queue, texts.toArray(String[]::new));
        List<Message> got = new ArrayList<>();
        try (Connection connection = clients().connect("jms.prefetchPolicy.all=" + prefetch,
                "jms.optimizeAcknowledge=" + optimized)) {
            Session session = connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
            while (got.size() < texts.size()) {
                got.add(Jms.receive(consumer));
                if (mode == ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE) {
                    got.get(got.size() - 1).acknowledge();
                }
            }
            if (mode == Session.SESSION_TRANSACTED) {
                session.commit();
            } else {
                got.get(0).acknowledge();
            }
        }
        assertEquals(texts, Jms.texts(got));
        assertEquals(List.of(), clients().drain(queue));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    default void aConsumersBufferIsFilledAgainAfterEachTransaction(boolean commits) throws Exception {
        int prefetch = 10;
        String queue = Clients.name();
        Jms.send(clients().session(), queue, Collections.nCopies(3 * prefetch, "a").toArray(String[]::new));
        Session session = clients().session(Session.SESSION_TRANSACTED, "jms.prefetchPolicy.all=" + prefetch,
                Clients.AT_ONCE);
        var consumer = (ActiveMQMessageConsumer) session.createConsumer(session.createQueue(queue));
        for (int round = 0; round < 5; round++) {
            Await.until("the buffer is full", () -> consumer.getMessageSize() >= prefetch);
            Jms.receive(consumer);
            Jms.receive(consumer);
            if (commits || round % 2 == 0) {
                session.commit();
            } else {
                session.rollback();
            }
        }
    }

    @Test
    default void onlyWhatWasSeenAndNotAcknowledgedComesBackAsRedelivered() throws Exception {
        String queue = Clients.name();
        Session session = clients().session(ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        Jms.send(session, queue, "acknowledged", "seen", "prefetched");
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        Jms.receive(consumer).acknowledge();
        Jms.receive(consumer);
        session.close();

        List<Message> again = Jms.receive(clients().session(), queue, 2);
        assertEquals(List.of("seen", "prefetched"), Jms.texts(again));
        assertTrue(again.get(0).getJMSRedelivered());
        assertFalse(again.get(1).getJMSRedelivered());
    }

    @Test
    default void recoverRedeliversOnce() throws Exception {
        String queue = Clients.name();
        Session session = clients().session(Session.CLIENT_ACKNOWLEDGE, Clients.AT_ONCE);
        Jms.send(session, queue, "a");
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        Jms.receive(consumer);
        session.recover();
        Message again = Jms.receive(consumer);
        assertTrue(again.getJMSRedelivered());
        again.acknowledge();
        Jms.send(session, queue, "b");
        assertEquals("b", ((TextMessage) Jms.receive(consumer)).getText());
    }

    @Test
    default void aRollbackUndoesSendsAndKeepsWhatWasReceivedWithItsConsumer() throws Exception {
        String in = Clients.name();
        String out = Clients.name();
        Session session = clients().session(Session.SESSION_TRANSACTED, Clients.AT_ONCE);
        Jms.send(clients().session(), in, "order");
        MessageConsumer consumer = session.createConsumer(session.createQueue(in));
        Jms.receive(consumer);
        Jms.send(session, out, "undone");
        session.rollback();

        assertEquals(2, Jms.receive(consumer).getIntProperty("JMSXDeliveryCount"));
        Jms.send(session, out, "done");
        Jms.send(session, in, "next");
        assertEquals(List.of(), clients().drain(out));
        session.commit();
        assertEquals("next", ((TextMessage) Jms.receive(consumer)).getText());
        assertEquals(List.of("done"), clients().drain(out));
    }

    @Test
    default void closingASessionRollsItBack() throws Exception {
        String queue = Clients.name();
        Jms.send(clients().session(), queue, "kept");
        try (Connection connection = clients().connect()) {
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            Jms.receive(session.createConsumer(session.createQueue(queue)));
            Jms.send(session, queue, "undone");
            session.close();
        }
        assertTrue(Jms.receive(clients().session(Clients.PULL), queue).getJMSRedelivered());
        assertEquals(List.of(), clients().drain(queue));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2})
    default void aMessageThatKeepsFailingIsDeadLettered(int redeliveries) throws Exception {
        String queue = Clients.name();
        String text = queue.repeat(redeliveries * 500 + 1);
        Session session = clients().session(Clients.AT_ONCE,
                "jms.redeliveryPolicy.maximumRedeliveries=" + redeliveries);
        List<Message> attempts = new CopyOnWriteArrayList<>();
        session.createConsumer(session.createQueue(queue)).setMessageListener(message -> {
            attempts.add(message);
            throw new IllegalStateException("it fails");
        });
        Session other = clients().session();
        Message sent = other.createTextMessage(text);
        sent.setStringProperty("test", queue);
        Jms.send(other, queue, sent);

        Message dead = Jms.receive(other.createConsumer(other.createQueue(deadLetterQueue()), "test='" + queue + "'"));
        assertEquals(text, ((TextMessage) dead).getText());
        assertTrue(dead.propertyExists("dlqDeliveryFailureCause"));
        assertEquals(redeliveries + 1, attempts.size());
    }

    @Test
    default void aServerSessionCommitsWhatAConnectionConsumerGivesIt() throws Exception {
        String in = Clients.name();
        String out = Clients.name();
        Connection connection = clients().connect();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        session.setMessageListener(message -> {
            try {
                Jms.send(session, out, message);
            } catch (Exception cause) {
                throw new IllegalStateException(cause);
            }
        });
        ServerSession pooled = new ServerSession() {
            @Override
            public Session getSession() {
                return session;
            }

            @Override
            public void start() {
                Threads.inBackground(() -> {
                    session.run();
                    session.commit();
                    return null;
                });
            }
        };
        connection.createConnectionConsumer(session.createQueue(in), null, () -> pooled, 1);
        Jms.send(clients().session(), in, "work");
        assertEquals("work", ((TextMessage) Jms.receive(clients().session(), out)).getText());
        connection.close();
        assertEquals(List.of(), clients().drain(in));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    default void aBranchThatIsRolledBackIsRedeliveredOnceAndCanThenCommit(boolean prepared) throws Exception {
        String in = Clients.name();
        String out = Clients.name();
        Jms.send(clients().session(), in, "order");
        XASession session = clients().connectXa(Clients.AT_ONCE).createXASession();
        XAResource resource = session.getXAResource();
        MessageConsumer consumer = session.createConsumer(session.createQueue(in));
        for (String outcome : List.of("undone", "done")) {
            Xid xid = Clients.xid();
            resource.start(xid, XAResource.TMNOFLAGS);
            assertEquals("order", ((TextMessage) Jms.receive(consumer)).getText());
            Jms.send(session, out, outcome);
            resource.end(xid, XAResource.TMSUCCESS);
            if (prepared) {
                assertEquals(XAResource.XA_OK, resource.prepare(xid));
            }
            if (outcome.equals("done")) {
                resource.commit(xid, !prepared);
            } else {
                resource.rollback(xid);
            }
        }
        assertEquals(List.of("done"), clients().drain(out));
        Jms.send(clients().session(), in, "next");
        resource.start(Clients.xid(), XAResource.TMNOFLAGS);
        assertEquals("next", ((TextMessage) Jms.receive(consumer)).getText());
    }

    @Test
    default void anotherConnectionCanRecoverAndCommitASuspendedBranch() throws Exception {
        String queue = Clients.name();
        XASession session = clients().connectXa().createXASession();
        XAResource resource = session.getXAResource();
        Xid xid = Clients.xid();
        resource.start(xid, XAResource.TMNOFLAGS);
        Jms.send(session, queue, "a");
        resource.end(xid, XAResource.TMSUSPEND);
        resource.start(xid, XAResource.TMRESUME);
        Jms.send(session, queue, "b");
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
        assertEquals(List.of(), clients().drain(queue));

        XAResource other = clients().connectXa().createXASession().getXAResource();
        assertTrue(other.isSameRM(resource));
        assertTrue(List.of(other.recover(XAResource.TMSTARTRSCAN)).contains(xid));
        other.commit(xid, false);
        assertEquals(List.of("a", "b"), clients().drain(queue));
    }

    @Test
    default void anEmptyBranchIsReadOnlyAndAnUnknownOneIsRefused() throws Exception {
        XAResource resource = clients().connectXa().createXASession().getXAResource();
        Xid xid = Clients.xid();
        resource.start(xid, XAResource.TMNOFLAGS);
        resource.end(xid, XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_RDONLY, resource.prepare(xid));
        XAException unknown = assertThrows(XAException.class, () -> resource.commit(Clients.xid(), false));
        assertEquals(XAException.XAER_NOTA, unknown.errorCode);
    }
}
