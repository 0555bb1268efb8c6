package mqgate.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static mqgate.cluster.Client.ACTIVEMQ;
import static mqgate.cluster.Client.IBM;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Postgres.Shutdown;
import mqgate.support.Threads;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Test;

/** What outlives a member, or a loss of the database. A death costs a lease, so one serves both clients. */
class TakeoverTest extends WithCluster {
    @Override
    String lease() {
        return "4s";
    }

    @Override
    String toml() {
        return """
                [queues]
                'HELD.IBM' = { distributed = true, prefer_local = true }
                'HELD.ACTIVEMQ' = { distributed = true, prefer_local = true }
                TAKEN = { distributed = true, prefer_local = true }
                ANSWERS = {}
                OUTAGE = { distributed = true, prefer_local = true, forward_delay = '100ms' }
                GROWING = { distributed = true, forward_delay = 'never' }
                """;
    }

    @Test
    void exactlyTheMessagesInConsumersHandsComeBackMarked() throws Exception {
        send(IBM, a, "HELD.IBM", numbers(0, 6));
        Session pulling = session(IBM, a, Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = pulling.createConsumer(pulling.createQueue("HELD.IBM"));
        Jms.receive(consumer).acknowledge();
        receive(consumer, 2);
        // All that this client has prefetched is in its hands.
        send(ACTIVEMQ, a, "HELD.ACTIVEMQ", numbers(0, 2));
        Session prefetching = session(ACTIVEMQ, a, Session.CLIENT_ACKNOWLEDGE);
        receive(prefetching.createConsumer(prefetching.createQueue("HELD.ACTIVEMQ")), 2);

        a.gateway().kill();
        assertEquals(Map.of("0001", true, "0002", true, "0003", false, "0004", false, "0005", false),
                marks(Jms.receive(session(ACTIVEMQ, b), "HELD.IBM", 5)));
        assertEquals(Map.of("0000", true, "0001", true), marks(Jms.receive(session(IBM, c), "HELD.ACTIVEMQ", 2)));
        cluster.awaitDepth("HELD.IBM", 0);
    }

    private static Map<String, Boolean> marks(List<Message> messages) throws JMSException {
        Map<String, Boolean> marks = new TreeMap<>();
        for (Message message : messages) {
            marks.put(Jms.texts(List.of(message)).get(0), message.getJMSRedelivered());
        }
        return marks;
    }

    private MessageConsumer subscribe(Client client, Member member) throws JMSException {
        Connection connection = keep(client.factory(List.of(member)).createConnection());
        connection.setClientID(client.name());
        connection.start();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        return session.createDurableSubscriber(session.createTopic("news"), "reader");
    }

    @Test
    void aDurableSubscriptionMissesNothingWhileItsMemberIsDeadAndResumesOnAnother() throws Exception {
        Session session = session(IBM, c);
        MessageProducer publisher = session.createProducer(session.createTopic("news"));
        subscribe(IBM, b);
        subscribe(ACTIVEMQ, b);
        awaitNewsOf(b);
        for (String text : numbers(0, 15)) {
            publisher.send(session.createTextMessage(text));
            if (text.equals("0004")) {
                b.gateway().kill();
            } else if (text.equals("0009")) {
                cluster.awaitAgreement();
            }
        }
        // IBM's client itself refuses a client id that one of its connections has.
        disconnect();
        assertEquals(numbers(0, 15), receive(subscribe(IBM, a), 15));
        assertEquals(numbers(0, 15), receive(subscribe(ACTIVEMQ, c), 15));
    }

    private XASession xaSession(Client client, Member member) throws JMSException {
        XAConnection connection = keep(client.xaFactory(List.of(member)).createXAConnection());
        connection.start();
        return connection.createXASession();
    }

    private static String name(Xid xid) {
        return new String(xid.getGlobalTransactionId(), UTF_8);
    }

    /** The branch takes a message and puts one, both with its name as their text. */
    private void prepare(Client client, Member member, String name) throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(7);
        xid.setGlobalTransactionId(name.getBytes(UTF_8));
        xid.setBranchQualifier(new byte[] {1});
        send(client, member, "TAKEN", List.of(name));
        XASession session = xaSession(client, member);
        session.getXAResource().start(xid, XAResource.TMNOFLAGS);
        assertEquals(List.of(name), Jms.texts(Jms.receive(session, "TAKEN", 1)));
        Jms.send(session, "ANSWERS", name);
        session.getXAResource().end(xid, XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_OK, session.getXAResource().prepare(xid));
    }

    private static List<Xid> recover(XAResource resource) throws Exception {
        return List.of(resource.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN));
    }

    private void decide(Client client, Member member) throws Exception {
        XAResource resource = xaSession(client, member).getXAResource();
        List<Xid> own = recover(resource).stream().filter(xid -> name(xid).startsWith(client.name())).toList();
        assertEquals(List.of(client + " commits", client + " rolls back"),
                own.stream().map(TakeoverTest::name).sorted().toList());
        for (Xid xid : own) {
            if (name(xid).endsWith("commits")) {
                resource.commit(xid, false);
            } else {
                resource.rollback(xid);
            }
        }
    }

    @Test
    void branchesPreparedOnADeadMemberAreDecidedThroughOthersBeforeAndAfterTheTakeover() throws Exception {
        for (Client client : Client.values()) {
            prepare(client, c, client + " commits");
            prepare(client, c, client + " rolls back");
        }
        c.gateway().kill();
        decide(IBM, a);
        cluster.awaitAgreement();
        assertEquals(List.of("IBM commits"), Jms.texts(Jms.receive(session(IBM, b), "ANSWERS", 1)));
        assertEquals(List.of("IBM rolls back"), Jms.texts(Jms.receive(session(IBM, b), "TAKEN", 1)));
        assertEquals(List.of(), Jms.drain(session(IBM, b), "ANSWERS"));
        assertEquals(List.of(), Jms.drain(session(IBM, b), "TAKEN"));

        MessageConsumer taken = consumer(a, "TAKEN");
        decide(ACTIVEMQ, b);
        assertEquals(List.of("ACTIVEMQ commits"), Jms.texts(Jms.receive(session(IBM, a), "ANSWERS", 1)));
        assertEquals(List.of("ACTIVEMQ rolls back"), receive(taken, 1));
        for (Member member : List.of(a, b)) {
            XAResource resource = xaSession(IBM, member).getXAResource();
            Await.until(member + " has no branch left", () -> recover(resource).isEmpty());
        }
        cluster.awaitDepth("TAKEN", 0);
        cluster.awaitDepth("ANSWERS", 0);
    }

    @Test
    void withoutTheDatabaseNothingIsAcknowledgedAndTheMembersRecoverByThemselves() throws Exception {
        send(IBM, a, "OUTAGE", List.of("before"));
        List<Session> sessions = List.of(session(IBM, a), session(IBM, a), session(ACTIVEMQ, b),
                session(ACTIVEMQ, b, Session.SESSION_TRANSACTED));
        List<MessageProducer> producers = new ArrayList<>();
        for (Session session : sessions) {
            producers.add(session.createProducer(session.createQueue("OUTAGE")));
            producers.get(producers.size() - 1).setDeliveryMode(
                    producers.size() % 2 == 0 ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT);
        }
        cluster.postgres.stop(Shutdown.FAST);
        Await.until("no member is ready", () -> cluster.members().stream().noneMatch(Member::isReady));

        List<Future<Object>> sends = Stream.of(0, 1, 2, 3).map(index -> Threads.inBackground(() -> {
            Session session = sessions.get(index);
            producers.get(index).send(session.createTextMessage("during"));
            if (session.getTransacted()) {
                session.commit();
            }
            return null;
        })).toList();
        for (Future<Object> send : sends) {
            assertThrows(JMSException.class, () -> {
                try {
                    send.get();
                } catch (ExecutionException failure) {
                    throw failure.getCause();
                }
            });
        }
        assertFalse(cluster.members().stream().anyMatch(Member::isReady));

        cluster.postgres.start();
        cluster.awaitAgreement(cluster.members());
        send(IBM, b, "OUTAGE", List.of("after"));
        assertEquals(List.of("after", "before"), sorted(receive(consumer(c, "OUTAGE"), 2)));
        cluster.awaitDepth("OUTAGE", 0);
    }

    @Test
    void aMemberJoinsLeavesAndReturnsWhileAClientOfAnotherStaysConnected() throws Exception {
        Session steady = session(IBM, a);
        Member d = cluster.join();
        cluster.awaitAgreement();
        Jms.send(steady, "GROWING", numbers(0, 12).toArray(String[]::new));
        assertEquals(List.of(3, 3, 3, 3), cluster.awaitDepth("GROWING", 12));

        assertEquals(0, d.gateway().terminate());
        cluster.awaitAgreement();
        Jms.send(steady, "GROWING", numbers(12, 24).toArray(String[]::new));
        cluster.awaitDepth("GROWING", 24);

        cluster.heal();
        Jms.send(steady, "GROWING", numbers(24, 36).toArray(String[]::new));
        List<Integer> depths = cluster.awaitDepth("GROWING", 36);
        assertEquals(3, depths.get(3));
        List<String> received = new ArrayList<>();
        for (Member member : cluster.members()) {
            received.addAll(Jms.texts(Jms.drain(session(IBM, member), "GROWING")));
        }
        assertEquals(numbers(0, 36), sorted(received));
    }
}
