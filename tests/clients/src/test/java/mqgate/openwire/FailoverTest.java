package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.InvalidClientIDException;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.TransactionRolledBackException;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.TransactionInfo;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.TransportFilter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Cut links and killed gateways. */
class FailoverTest extends WithOpenWire {
    private Relay relay;
    private Clients failingOver;
    private String queue;

    @BeforeEach
    void startRelay() throws Exception {
        relay = Relay.to(gateway.openWirePort());
        failingOver = Clients.failingOver(relay.port());
        queue = Clients.name();
    }

    @AfterEach
    void stopRelay() {
        failingOver.closeAll();
        relay.close();
    }

    /** The gateway does what the call asks, which shows as a message on the queue, and its answer is lost. */
    private void loseTheAnswer(boolean kills, Callable<?> call) throws Exception {
        Session watcher = clients.session();
        relay.stall(Relay.Direction.TO_CLIENT);
        Future<?> pending = Threads.inBackground(call);
        Await.until("the call has taken effect", () -> !Jms.browse(watcher, queue).isEmpty());
        relay.refuse();
        if (kills) {
            gateway.restart();
        }
        relay.resume();
        Await.result(pending);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSendWhoseAnswerIsLostIsStoredOnce(boolean kills) throws Exception {
        Session session = failingOver.session();
        MessageProducer producer = session.createProducer(session.createQueue(queue));
        loseTheAnswer(kills, () -> {
            producer.send(session.createTextMessage("first"));
            return null;
        });
        producer.send(session.createTextMessage("second"));
        assertEquals(List.of("first", "second"), clients.drain(queue));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBranchWhoseCommitIsNotAnsweredIsStoredOnce(boolean kills) throws Exception {
        XASession session = failingOver.connectXa().createXASession();
        Xid xid = prepare(session, () -> send(session, "once"));
        loseTheAnswer(kills, () -> {
            session.getXAResource().commit(xid, false);
            return null;
        });
        assertEquals(List.of("once"), clients.drain(queue));
    }

    private Void send(Session session, String text) throws Exception {
        Jms.send(session, queue, text);
        return null;
    }

    private static Xid prepare(XASession session, Callable<?> work) throws Exception {
        Xid xid = Clients.xid();
        session.getXAResource().start(xid, XAResource.TMNOFLAGS);
        work.call();
        session.getXAResource().end(xid, XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_OK, session.getXAResource().prepare(xid));
        return xid;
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

    /** A call that is answered shows that the client is back. */
    private void failOver(Session session) throws JMSException {
        relay.cut();
        session.createProducer(session.createQueue(queue));
    }

    /** Its link fails when a thread has passed the client's own checks of a commit, and has not yet sent it. */
    private Connection connectAndFailOverBeforeACommit() throws JMSException {
        return failingOver.start(new ActiveMQConnectionFactory(failingOver.factory().getBrokerURL()) {
            @Override
            protected Transport createTransport() throws JMSException {
                return new TransportFilter(super.createTransport()) {
                    private final CompletableFuture<?> interruption = new CompletableFuture<>();

                    @Override
                    public Object request(Object command) throws IOException {
                        if (command instanceof TransactionInfo step && !interruption.isDone()
                                && step.getType() == TransactionInfo.COMMIT_ONE_PHASE) {
                            relay.cut();
                            Await.result(interruption);
                        }
                        return super.request(command);
                    }

                    @Override
                    public void transportInterupted() {
                        super.transportInterupted();
                        interruption.complete(null);
                    }
                };
            }
        }.createConnection());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransactionWhoseAcknowledgementIsLostRollsBack(boolean alsoSends) throws Exception {
        String in = Clients.name();
        Jms.send(clients.session(), in, "taken");
        Session session = connectAndFailOverBeforeACommit().createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(session.createQueue(in));
        Jms.receive(consumer);
        if (alsoSends) {
            session.createProducer(session.createQueue(queue)).send(session.createTextMessage("answer"));
        }
        assertThrows(TransactionRolledBackException.class, session::commit);
        assertEquals(List.of(), clients.drain(queue));
        session.close();
        assertEquals(List.of("taken"), clients.drain(in));
    }

    /** A transaction manager may prepare through any resource of the same server, which knows nothing of the loss. */
    @Test
    void aBranchWhoseAcknowledgementIsLostRollsBack() throws Exception {
        String in = Clients.name();
        Jms.send(clients.session(), in, "taken");
        XAConnection connection = failingOver.connectXa();
        XASession session = connection.createXASession();
        MessageConsumer consumer = session.createConsumer(session.createQueue(in));
        Xid xid = Clients.xid();
        session.getXAResource().start(xid, XAResource.TMNOFLAGS);
        send(session, ((TextMessage) Jms.receive(consumer)).getText());
        session.getXAResource().end(xid, XAResource.TMSUCCESS);
        XASession other = connection.createXASession();
        failOver(other);

        XAException refusal = assertThrows(XAException.class, () -> other.getXAResource().prepare(xid));
        assertEquals(XAException.XA_RBROLLBACK, refusal.errorCode);
        connection.close();
        assertEquals(List.of(), clients.drain(queue));
        assertEquals(List.of("taken"), clients.drain(in));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aTransactionThatHasOnlySentGoesOnBesideAConsumer(boolean sharesTheSession) throws Exception {
        String in = Clients.name();
        Connection connection = failingOver.connect();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        Session receiving = sharesTheSession ? session : connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = receiving.createConsumer(receiving.createQueue(in));
        session.createProducer(session.createQueue(queue)).send(session.createTextMessage("sent"));
        if (!sharesTheSession) {
            Jms.send(clients.session(), in, "taken");
            Jms.receive(consumer);
        }
        failOver(session);
        session.commit();
        assertEquals(List.of("sent"), clients.drain(queue));
    }

    @Test
    void aStreamOfMessagesArrivesOnceAndInOrderThroughCutsAndAKill() throws Exception {
        List<String> texts = IntStream.range(0, 150).mapToObj(Integer::toString).toList();
        Session receiving = failingOver.session();
        MessageConsumer consumer = receiving.createConsumer(receiving.createQueue(queue));
        Session sending = failingOver.session();
        Future<?> sender = Threads.inBackground(() -> {
            Jms.send(sending, queue, texts.toArray(String[]::new));
            return null;
        });
        for (String text : texts) {
            assertEquals(text, ((TextMessage) Jms.receive(consumer)).getText());
            if (text.equals("50")) {
                gateway.restart();
            } else if (text.endsWith("0")) {
                relay.cut();
            }
        }
        Await.result(sender);
        send(sending, "end");
        assertEquals("end", ((TextMessage) Jms.receive(consumer)).getText());
    }

    @Test
    void aClientReplacesItsOwnConnectionThatStillLooksOpen() throws Exception {
        ActiveMQConnection old = failingOver.connect("jms.clientID=" + queue);
        ActiveMQConnection returned = (ActiveMQConnection) clients.factory().createConnection();
        ConnectionInfo login = old.getConnectionInfo().copy();
        assertThrows(InvalidClientIDException.class, () -> returned.syncSendPacket(login));
        relay.stall();
        login.setFailoverReconnect(true);
        returned.syncSendPacket(login);
        gateway.awaitLog("the client has connected again");
        Jms.abandon(returned);
        relay.resume();
    }
}
