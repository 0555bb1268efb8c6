package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.mq.jms.MQXAConnectionFactory;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.List;
import java.util.concurrent.Future;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import mqgate.support.Await;
import mqgate.support.Endpoint;
import mqgate.support.Jms;
import mqgate.support.Load;
import mqgate.support.Threads;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** SIGTERM, as IBM's client meets it. */
class StoppingTest extends WithGateway {
    @Override
    String mqsc() {
        return """
                DEFINE CHANNEL(UNSHARED) CHLTYPE(SVRCONN) SHARECNV(0)
                DEFINE CHANNEL(APART) CHLTYPE(SVRCONN) SHARECNV(1)
                ALTER QLOCAL(DEV.QUEUE.2) MAXDEPTH(999999)
                """;
    }

    private void beginStop() {
        gateway.signal("TERM");
        gateway.awaitLog("stopping");
    }

    private void assertOrderlyEnd() throws JMSException {
        assertEquals(0, gateway.awaitExit());
        assertEquals(List.of(), gateway.logLines("stop_timeout"));
        crashAndConnect();
    }

    @Test
    void aTransactionFinishesAndNewWorkMeetsTheQuiescingCodes() throws Exception {
        Jms.send(session, QUEUE, "request");
        Session work = transacted();
        Jms.receive(consumer(work));
        MQQueue base = open(OTHER_QUEUE);
        MessageConsumer waiting = session.createConsumer(session.createQueue(REPLY_QUEUE));
        Future<JMSException> blocked = Threads.inBackground(() -> assertThrows(JMSException.class, waiting::receive));

        beginStop();
        assertEquals(CMQC.MQRC_Q_MGR_QUIESCING, Jms.reason(Await.result(blocked)));
        assertReason(CMQC.MQRC_Q_MGR_QUIESCING, () -> Jms.send(session, QUEUE, "late"));
        assertReason(CMQC.MQRC_Q_MGR_QUIESCING, () -> get(base, CMQC.MQGMO_FAIL_IF_QUIESCING));
        assertReason(CMQC.MQRC_Q_MGR_STOPPING, () -> base.put(messageOf(new byte[1])));
        assertReason(CMQC.MQRC_Q_MGR_NOT_AVAILABLE, () -> gateway.queueManager("APART"));
        Jms.send(work, OTHER_QUEUE, "answer");
        work.commit();

        assertOrderlyEnd();
        assertEquals(List.of(), drain(QUEUE));
        assertEquals(List.of("answer"), drain(OTHER_QUEUE));
        Jms.abandon(base.getConnectionReference()::disconnect);
    }

    @Test
    void aBranchIsAwaitedThroughBothPhases() throws Exception {
        MQXAConnectionFactory factory = gateway.aim(new MQXAConnectionFactory());
        factory.setChannel("UNSHARED");
        XAConnection own = factory.createXAConnection();
        XASession work = own.createXASession();
        XAResource resource = work.getXAResource();
        XATransactionId xid = send(work, "outer");
        resource.commit(send(work, "inner"), true);

        beginStop();
        resource.prepare(xid);
        resource.commit(xid, false);
        Jms.abandon(own);
        assertOrderlyEnd();
        assertEquals(List.of("outer", "inner"), drain(QUEUE));
    }

    private static XATransactionId send(XASession work, String text) throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(text.getBytes());
        xid.setBranchQualifier(new byte[] {1});
        work.getXAResource().start(xid, XAResource.TMNOFLAGS);
        Jms.send(work, QUEUE, text);
        work.getXAResource().end(xid, XAResource.TMSUCCESS);
        return xid;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theDeadlineOrASecondSignalRollsBack(boolean secondSignal) throws Exception {
        gateway.reload("stop_timeout = '%s'".formatted(secondSignal ? "1h" : "100ms"), mqsc());
        Jms.send(session, QUEUE, "request");
        Session work = transacted();
        Jms.receive(consumer(work));
        Jms.send(work, OTHER_QUEUE, "never committed");

        beginStop();
        assertEquals(0, secondSignal ? gateway.terminate() : gateway.awaitExit());
        gateway.awaitLog(secondSignal ? "stopping at once" : "stop_timeout has passed");
        crashAndConnect();
        assertEquals(List.of("request"), drain(QUEUE));
        assertEquals(List.of(), drain(OTHER_QUEUE));
    }

    /** With one socket for all sessions, and with one for each. */
    @Tag("core")
    @ParameterizedTest
    @ValueSource(strings = {Endpoint.CHANNEL, "APART"})
    void aRestartUnderLoadLosesNothingAndTheClientCarriesOn(String channel) throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setChannel(channel);
        factory.setClientReconnectOptions(WMQConstants.WMQ_CLIENT_RECONNECT);
        factory.setClientReconnectTimeout((int) Await.DEADLINE.toSeconds());
        connection.close();
        connection = factory.createConnection();
        connection.start();
        Load.carryAcrossRestart(connection, gateway);
    }
}
