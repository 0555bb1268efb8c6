package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.Callable;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A branch takes effect whole and once, or rolls back, whatever the client repeats of it. */
class XaFailoverTest extends WithFailover {
    private Void send(Session session, String text) throws Exception {
        Jms.send(session, queue, text);
        return null;
    }

    private static void work(XASession session, Xid xid, int flags, Callable<?> work) throws Exception {
        session.getXAResource().start(xid, flags);
        work.call();
        session.getXAResource().end(xid, XAResource.TMSUCCESS);
    }

    private static Xid prepare(XASession session, Callable<?> work) throws Exception {
        Xid xid = Clients.xid();
        work(session, xid, XAResource.TMNOFLAGS, work);
        assertEquals(XAResource.XA_OK, session.getXAResource().prepare(xid));
        return xid;
    }

    private Xid sendInTwoParts(XASession session) throws Exception {
        Xid xid = Clients.xid();
        work(session, xid, XAResource.TMNOFLAGS, () -> send(session, "first"));
        work(session, xid, XAResource.TMJOIN, () -> send(session, "second"));
        return xid;
    }

    private static void assertRolledBack(XASession session, Xid xid) {
        XAException refusal = assertThrows(XAException.class, () -> session.getXAResource().prepare(xid));
        assertEquals(XAException.XA_RBROLLBACK, refusal.errorCode);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBranchWhoseCommitIsNotAnsweredIsStoredOnce(boolean kills) throws Exception {
        XASession session = failingOver.connectXa().createXASession();
        Xid xid = sendInTwoParts(session);
        session.getXAResource().prepare(xid);
        loseTheAnswer(kills, () -> {
            session.getXAResource().commit(xid, false);
            return null;
        });
        assertEquals(List.of("first", "second"), clients.drain(queue));
        session.createProducer(session.createQueue(queue));
        assertEquals(List.of(), gateway.logLines("is not supported"));
    }

    @Test
    void preparedBranchesAndOpenTransactionsOutlastAKill() throws Exception {
        String in = Clients.name();
        Jms.send(clients.session(), in, "taken");
        XASession lost = clients.connectXa().createXASession();
        MessageConsumer consumer = lost.createConsumer(lost.createQueue(in));
        Xid inDoubt = prepare(lost, () -> send(lost, ((TextMessage) Jms.receive(consumer)).getText()));
        XASession returning = failingOver.connectXa().createXASession();
        Xid repeated = prepare(returning, () -> send(returning, "prepared"));
        Session local = failingOver.session(Session.SESSION_TRANSACTED);
        local.createProducer(local.createQueue(queue)).send(local.createTextMessage("open"));
        gateway.restart();

        assertEquals(List.of(), clients.drain(queue));
        XAResource recovering = clients.connectXa().createXASession().getXAResource();
        assertTrue(List.of(recovering.recover(XAResource.TMSTARTRSCAN)).contains(inDoubt));
        recovering.commit(inDoubt, false);
        returning.getXAResource().commit(repeated, false);
        // A call that is answered shows that the client is back.
        local.createProducer(local.createQueue(queue));
        local.commit();
        assertEquals(List.of("taken", "prepared", "open"), clients.drain(queue));
        assertEquals(List.of(), clients.drain(in));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBranchOfWhichOnlyTheLastPartIsRepeatedRollsBackAndTheNextCommits(boolean kills) throws Exception {
        XASession session = failingOver.connectXa().createXASession();
        Xid xid = sendInTwoParts(session);
        if (kills) {
            gateway.restart();
        }
        failOver(session);
        assertRolledBack(session, xid);
        session.getXAResource().commit(prepare(session, () -> send(session, "next")), false);
        assertEquals(List.of("next"), clients.drain(queue));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBranchWhoseAcknowledgementIsLostRollsBack(boolean closesTheConsumer) throws Exception {
        String in = Clients.name();
        Jms.send(clients.session(), in, "taken");
        XAConnection connection = failingOver.connectXa();
        XASession session = connection.createXASession();
        MessageConsumer consumer = session.createConsumer(session.createQueue(in));
        Xid xid = Clients.xid();
        work(session, xid, XAResource.TMNOFLAGS, () -> send(session, ((TextMessage) Jms.receive(consumer)).getText()));
        if (closesTheConsumer) {
            consumer.close();
        }
        failOver(session);

        assertRolledBack(session, xid);
        connection.close();
        assertEquals(List.of(), clients.drain(queue));
        assertEquals(List.of("taken"), clients.drain(in));
    }

    /** The client misses the rollback of a branch that it has joined again, and would acknowledge both messages. */
    @Test
    void whatADoubtfulBranchHasReceivedIsNotConsumedByTheNext() throws Exception {
        XAConnection connection = failingOver.connectXa();
        XASession session = connection.createXASession();
        failOver(session);
        Jms.send(clients.session(), queue, "a", "b");
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        Xid doubtful = Clients.xid();
        work(session, doubtful, XAResource.TMNOFLAGS, () -> Jms.receive(consumer));
        work(session, doubtful, XAResource.TMJOIN, () -> null);
        assertRolledBack(session, doubtful);
        assertThrows(XAException.class, () -> prepare(session, () -> Jms.receive(consumer)));
        Jms.abandon(connection);
        assertEquals(List.of("a", "b"), Jms.texts(Jms.receive(clients.session(), queue, 2)));
    }

    @Test
    void aBranchThatAnotherConnectionHasCommittedIsNotPreparedAgain() throws Exception {
        XASession session = failingOver.connectXa().createXASession();
        Xid xid = prepare(session, () -> send(session, "once"));
        XAResource other = clients.connectXa().createXASession().getXAResource();
        other.commit(xid, false);
        failOver(session);
        assertFalse(List.of(other.recover(XAResource.TMSTARTRSCAN)).contains(xid));
        assertEquals(List.of("once"), clients.drain(queue));
    }

    /** The client that has only joined never hears of the end, and repeats the branch at every failover. */
    @Test
    void theRepeatOfABranchThatEndedElsewhereHoldsUpNoStop() throws Exception {
        XASession joining = failingOver.connectXa().createXASession();
        Xid xid = sendInTwoParts(joining);
        clients.connectXa().createXASession().getXAResource().commit(xid, true);
        failOver(joining);
        gateway.reload("stop_timeout = '1h'", "");
        assertEquals(0, gateway.terminate());
        gateway.restart();
        assertEquals(List.of("first", "second"), clients.drain(queue));
    }

    @Test
    void aBranchThatHasLostAConnectionIsNotBegunAnewByAJoin() throws Exception {
        XAConnection lost = clients.connectXa();
        XASession first = lost.createXASession();
        Xid xid = Clients.xid();
        work(first, xid, XAResource.TMNOFLAGS, () -> send(first, "first"));
        lost.close();
        XASession second = clients.connectXa().createXASession();
        work(second, xid, XAResource.TMJOIN, () -> send(second, "second"));
        assertRolledBack(second, xid);

        work(second, xid, XAResource.TMNOFLAGS, () -> send(second, "again"));
        second.getXAResource().commit(xid, true);
        assertEquals(List.of("again"), clients.drain(queue));
    }

    /** The client then acknowledges the earlier branch's message again. */
    @Test
    void afterAFailoverABranchCanStillBeginBeforeTheLastHasEnded() throws Exception {
        XAConnection connection = failingOver.connectXa();
        XASession session = connection.createXASession();
        failOver(session);
        Xid doubtful = Clients.xid();
        work(session, doubtful, XAResource.TMNOFLAGS, () -> send(session, "doubtful"));
        assertThrows(XAException.class, () -> session.getXAResource().commit(doubtful, true));
        Jms.send(clients.session(), queue, "first", "second");
        MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
        Xid earlier = prepare(session, () -> Jms.receive(consumer));
        Xid later = prepare(session, () -> {
            session.getXAResource().commit(earlier, false);
            return Jms.receive(consumer);
        });
        session.getXAResource().commit(later, false);
        connection.close();
        assertEquals(List.of(), clients.drain(queue));
    }
}
