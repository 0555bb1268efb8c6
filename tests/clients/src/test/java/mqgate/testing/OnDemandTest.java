package mqgate.testing;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.mq.jms.MQXAConnectionFactory;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.TextMessage;
import javax.jms.XAConnection;
import javax.jms.XAConnectionFactory;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Await;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Faults, stubs and the clock, as IBM's and ActiveMQ's clients meet them. A reset comes between the tests. */
@ParameterizedClass
@ValueSource(strings = {Endpoint.CHANNEL, "UNSHARED", OnDemandTest.OPENWIRE})
class OnDemandTest {
    static final String OPENWIRE = "OpenWire";
    private static final String QUEUE = "DEV.QUEUE.1";
    private static final HttpClient HTTP = HttpClient.newHttpClient();
    private static Gateway gateway;
    private static byte branches;

    @Parameter
    String channel;
    private final List<Connection> connections = new ArrayList<>();

    @BeforeAll
    static void start() throws Exception {
        gateway = Gateway.start("", "DEFINE CHANNEL(UNSHARED) CHLTYPE(SVRCONN) SHARECNV(0)");
    }

    @AfterAll
    static void stop() {
        gateway.close();
    }

    @BeforeEach
    void reset() {
        Await.until("the last test's connections have gone", () -> post("reset", "{}").contains("\"remaining\":0"));
    }

    @AfterEach
    void close() {
        connections.forEach(Jms::abandon);
    }

    @Test
    void exactlyTheThirdPutMeetsAFullQueue() throws Exception {
        post("faults", "{'call': 'put', 'queue': 'DEV.QUEUE.1', 'on_call': 3, 'reason': 2053}");
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        Jms.send(session, QUEUE, "1", "2");
        Jms.send(session, "DEV.QUEUE.2", "elsewhere");
        assertReason(CMQC.MQRC_Q_FULL, () -> Jms.send(session, QUEUE, "3"));
        Jms.send(session, QUEUE, "4");
        assertEquals(List.of("1", "2", "4"), texts());
    }

    @Test
    void aCommitsOutcomeIsUnknownBothWays() throws Exception {
        post("faults", "{'call': 'commit', 'queue': 'DEV.QUEUE.1', 'cut': 'before'}");
        post("faults", "{'call': 'commit', 'queue': 'DEV.QUEUE.1', 'cut': 'after', 'on_call': 2}");
        for (String text : List.of("lost", "kept")) {
            Session work = session(Session.SESSION_TRANSACTED);
            Jms.send(work, QUEUE, text);
            JMSException broken = assertThrows(JMSException.class, work::commit);
            if (!channel.equals(OPENWIRE)) {
                assertEquals(CMQC.MQRC_CONNECTION_BROKEN, Jms.reason(broken));
            }
        }
        assertEquals(List.of("kept"), texts());
    }

    @Test
    void aRefusedCommitRollsBackAndALateOneStands() throws Exception {
        post("faults", "{'call': 'commit', 'reason': 'BACKED_OUT'}");
        post("faults", "{'call': 'commit', 'on_call': 2, 'delay': '100ms'}");
        Session work = session(Session.SESSION_TRANSACTED);
        Jms.send(work, QUEUE, "refused");
        assertReason(CMQC.MQRC_BACKED_OUT, work::commit);
        Jms.send(work, QUEUE, "late");
        long start = System.nanoTime();
        work.commit();
        assertTrue(System.nanoTime() - start >= TimeUnit.MILLISECONDS.toNanos(100));
        assertEquals(List.of("late"), texts());
    }

    @Test
    void aConnectAnOpenAndAGetAreRefusedOnce() throws Exception {
        post("faults", "{'call': 'connect', 'reason': 2059}");
        assertReason(CMQC.MQRC_Q_MGR_NOT_AVAILABLE, () -> session(Session.AUTO_ACKNOWLEDGE));
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        post("faults", "{'call': 'open', 'queue': 'DEV.QUEUE.1', 'reason': 2035}");
        assertReason(CMQC.MQRC_NOT_AUTHORIZED, () -> Jms.send(session, QUEUE, "refused"));
        Jms.send(session, QUEUE, "kept");

        post("faults", "{'call': 'get', 'reason': 2102}");
        BlockingQueue<JMSException> heard = new LinkedBlockingQueue<>();
        connections.get(connections.size() - 1).setExceptionListener(heard::add);
        assertReason(CMQC.MQRC_RESOURCE_PROBLEM, () -> {
            try (MessageConsumer consumer = session.createConsumer(session.createQueue(QUEUE))) {
                if (channel.equals(OPENWIRE)) {
                    throw heard.poll(Await.DEADLINE.toMillis(), TimeUnit.MILLISECONDS);
                }
                Jms.receive(consumer);
            }
        });
        assertEquals(List.of("kept"), texts());
    }

    @Test
    void aBranchRollsBackAtItsPrepareOrStaysInDoubtAtItsCommit() throws Exception {
        post("faults", "{'call': 'prepare', 'reason': 2003}");
        post("faults", "{'call': 'commit', 'queue': 'DEV.QUEUE.1', 'reason': 2003}");
        XAConnection connection = xaFactory().createXAConnection();
        connections.add(connection);
        XASession work = connection.createXASession();
        XAResource resource = work.getXAResource();
        Xid refused = send(work, "refused");
        assertEquals(XAException.XA_RBROLLBACK,
                assertThrows(XAException.class, () -> resource.prepare(refused)).errorCode);
        Xid kept = send(work, "kept");
        resource.prepare(kept);
        assertEquals(XAException.XAER_RMFAIL,
                assertThrows(XAException.class, () -> resource.commit(kept, false)).errorCode);

        XAConnection recovery = xaFactory().createXAConnection();
        connections.add(recovery);
        XAResource recoverer = recovery.createXASession().getXAResource();
        Xid[] inDoubt = recoverer.recover(XAResource.TMSTARTRSCAN);
        assertArrayEquals(kept.getGlobalTransactionId(), inDoubt[0].getGlobalTransactionId());
        recoverer.commit(inDoubt[0], false);
        assertEquals(List.of("kept"), texts());
    }

    @Test
    void aStubAnswersAWaitingRequesterWhenTheClockMoves() throws Exception {
        post("stubs", "{'queue': 'DEV.QUEUE.1', 'selector': 'urgent', 'delay': '1day',"
                + " 'reply': {'text': 'größe 12', 'ccsid': 500, 'property': {'cents': 1200}}}");
        Session session = session(Session.AUTO_ACKNOWLEDGE);
        TemporaryQueue replies = session.createTemporaryQueue();
        Message request = session.createTextMessage("price?");
        request.setBooleanProperty("urgent", true);
        request.setJMSReplyTo(replies);
        Jms.send(session, QUEUE, request);
        Await.until("the stub has consumed it", () -> !post("browse", "{'queue': 'DEV.QUEUE.1'}").contains("price?"));

        MessageConsumer consumer =
                session.createConsumer(replies, "JMSCorrelationID = '" + request.getJMSMessageID() + "'");
        FutureTask<Message> waiting = new FutureTask<>(() -> Jms.receive(consumer));
        new Thread(waiting).start();
        post("clock", "{'advance_ms': 43200000}");
        post("clock", "{'advance_ms': 43200000}");
        assertEquals("größe 12", ((TextMessage) waiting.get()).getText());
        assertEquals(1200, waiting.get().getObjectProperty("cents"));
    }

    private Xid send(XASession work, String text) throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(new byte[] {++branches});
        xid.setBranchQualifier(new byte[] {1});
        xid.setFormatId(1);
        work.getXAResource().start(xid, XAResource.TMNOFLAGS);
        Jms.send(work.getSession(), QUEUE, text);
        work.getXAResource().end(xid, XAResource.TMSUCCESS);
        return xid;
    }

    private XAConnectionFactory xaFactory() throws JMSException {
        if (channel.equals(OPENWIRE)) {
            return new ActiveMQXAConnectionFactory(openWireUrl());
        }
        MQXAConnectionFactory factory = gateway.aim(new MQXAConnectionFactory());
        factory.setChannel(channel);
        return factory;
    }

    private static String openWireUrl() {
        return "tcp://" + Ports.HOST + ":" + gateway.openWirePort();
    }

    private Session session(int mode) throws JMSException {
        MQConnectionFactory ibm = gateway.connectionFactory();
        ibm.setChannel(channel);
        ConnectionFactory factory =
                channel.equals(OPENWIRE) ? new ActiveMQConnectionFactory(openWireUrl()) : ibm;
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    private List<String> texts() throws JMSException {
        try (Connection connection = gateway.connect()) {
            return Jms.texts(Jms.drain(connection.createSession(), QUEUE));
        }
    }

    private void assertReason(int reason, Executable call) {
        JMSException refusal = assertThrows(JMSException.class, call);
        if (channel.equals(OPENWIRE)) {
            assertTrue(refusal.getMessage().contains("reason " + reason), refusal.getMessage());
        } else {
            assertEquals(reason, Jms.reason(refusal));
        }
    }

    /** The JSON is written with single quotes. */
    private static String post(String call, String json) throws Exception {
        URI address = URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + "/api/v1/" + call);
        HttpRequest request = HttpRequest.newBuilder(address).header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json.replace('\'', '"'))).build();
        HttpResponse<String> answer = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        assertEquals(200, answer.statusCode(), answer.body());
        return answer.body();
    }
}
