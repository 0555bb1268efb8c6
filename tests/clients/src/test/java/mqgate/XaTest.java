package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.jms.MQDestination;
import com.ibm.mq.jms.MQXAConnectionFactory;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.List;
import java.util.stream.Stream;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import mqgate.support.Jms;
import mqgate.support.Reports;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class XaTest extends WithGateway {
    private static final Xid XID = new Branch("one");

    private XAConnection xaConnection;
    private XASession work;
    private XAResource resource;

    private record Branch(String name) implements Xid {
        @Override
        public int getFormatId() {
            return 0x1234;
        }

        @Override
        public byte[] getGlobalTransactionId() {
            return name.getBytes(UTF_8);
        }

        @Override
        public byte[] getBranchQualifier() {
            return new byte[] {0, -1, 7};
        }
    }

    @Override
    String mqsc() {
        return "DEFINE QLOCAL(SHALLOW) MAXDEPTH(1)";
    }

    @BeforeEach
    void connectXa() throws JMSException {
        xaConnection = gateway.aim(new MQXAConnectionFactory()).createXAConnection();
        xaConnection.start();
        work = xaConnection.createXASession();
        resource = work.getXAResource();
    }

    @AfterEach
    void closeXa() throws JMSException {
        xaConnection.close();
    }

    @Tag("core")
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCommitTakesAndPutsTogetherAndOnlyThenSendsTheCod(boolean onePhase) throws Exception {
        Reports reports = new Reports(session, REPLY_QUEUE);
        Message request = reports.request(session.createTextMessage("request"));
        takeAndAnswer(request, XAResource.TMSUCCESS);
        if (!onePhase) {
            assertEquals(XAResource.XA_OK, resource.prepare(XID));
        }
        assertQueues(List.of(), List.of());
        assertEquals(List.of(), reports.cods());
        resource.commit(XID, onePhase);
        assertEquals(List.of(request.getJMSMessageID()), reports.cods());
        crash();
        assertQueues(List.of(), List.of("answer"));
        assertEquals(List.of(), recovered());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRollbackReturnsTheGetAndDropsThePut(boolean prepared) throws Exception {
        takeAndAnswer(session.createTextMessage("request"), XAResource.TMSUCCESS);
        if (prepared) {
            resource.prepare(XID);
        }
        resource.rollback(XID);
        assertEquals(2, Jms.browse(session, QUEUE).get(0).getIntProperty("JMSXDeliveryCount"));
        assertQueues(List.of("request"), List.of());
    }

    @Tag("core")
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPreparedBranchSurvivesCrashesWithItsGetsLocked(boolean commits) throws Exception {
        Message request = new Reports(session, REPLY_QUEUE).request(session.createTextMessage("request"));
        takeAndAnswer(request, XAResource.TMSUCCESS);
        resource.prepare(XID);
        crash();
        crash();
        assertEquals(List.of(XID), recovered());
        assertQueues(List.of(), List.of());
        if (commits) {
            resource.commit(XID, false);
        } else {
            resource.rollback(XID);
        }
        crash();
        assertEquals(List.of(), recovered());
        assertEquals(commits ? List.of(request.getJMSMessageID()) : List.of(),
                new Reports(session, REPLY_QUEUE).cods());
        assertQueues(commits ? List.of() : List.of("request"), commits ? List.of("answer") : List.of());
    }

    @Test
    void aBranchThatWasNotPreparedIsRolledBackByACrash() throws Exception {
        takeAndAnswer(session.createTextMessage("request"), XAResource.TMSUCCESS);
        crash();
        assertCode(XAException.XAER_NOTA, () -> resource.prepare(XID));
        assertQueues(List.of("request"), List.of());
    }

    @Test
    void aFailedBranchCannotBePrepared() throws Exception {
        takeAndAnswer(session.createTextMessage("request"), XAResource.TMFAIL);
        assertCode(XAException.XA_RBROLLBACK, () -> resource.prepare(XID));
        assertQueues(List.of("request"), List.of());
    }

    @Test
    void workAfterItsBranchHasTimedOutIsRefused() throws Exception {
        Jms.send(session, OTHER_QUEUE, "waiting");
        send(work, XID, XAResource.TMNOFLAGS, "early", XAResource.TMFAIL);
        resource.rollback(XID);
        for (Executable late : List.<Executable>of(() -> Jms.send(work, QUEUE, "late"),
                () -> Jms.receive(work, OTHER_QUEUE), () -> Jms.drain(work, QUEUE))) {
            assertEquals(2072, Jms.reason(assertThrows(JMSException.class, late)));
        }
        send(work, XID, XAResource.TMNOFLAGS, "next", XAResource.TMSUCCESS);
        resource.commit(XID, true);
        work.close();
        assertQueues(List.of("next"), List.of("waiting"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRefusedAsynchronousPutFailsItsBranch(boolean endsAnother) throws Exception {
        Xid suspended = new Branch("suspended");
        send(work, suspended, XAResource.TMNOFLAGS, "suspended", XAResource.TMSUSPEND);
        MQDestination shallow = (MQDestination) work.createQueue("SHALLOW");
        shallow.setPutAsyncAllowed(WMQConstants.WMQ_PUT_ASYNC_ALLOWED_ENABLED);
        resource.start(XID, XAResource.TMNOFLAGS);
        MessageProducer producer = work.createProducer(shallow);
        producer.send(work.createTextMessage("fits"));
        producer.send(work.createTextMessage("does not fit"));
        if (endsAnother) {
            resource.end(suspended, XAResource.TMFAIL);
        }
        resource.end(XID, XAResource.TMSUCCESS);
        assertCode(XAException.XA_RBROLLBACK, () -> resource.commit(XID, true));
        assertEquals(List.of(), drain("SHALLOW"));
    }

    @Test
    void aSuspendedBranchIsKeptApartFromTheOneThatRunsMeanwhile() throws Exception {
        Xid other = new Branch("other");
        send(work, XID, XAResource.TMNOFLAGS, "first", XAResource.TMSUSPEND);
        send(work, other, XAResource.TMNOFLAGS, "meanwhile", XAResource.TMSUCCESS);
        resource.rollback(other);
        send(work, XID, XAResource.TMRESUME, "second", XAResource.TMSUCCESS);
        resource.commit(XID, true);
        assertEquals(List.of("first", "second"), drain(QUEUE));
    }

    @Test
    void anotherSessionJoinsABranch() throws Exception {
        send(work, XID, XAResource.TMNOFLAGS, "first", XAResource.TMSUCCESS);
        send(xaConnection.createXASession(), XID, XAResource.TMJOIN, "joined", XAResource.TMSUCCESS);
        resource.prepare(XID);
        resource.commit(XID, false);
        assertEquals(List.of("first", "joined"), drain(QUEUE));
    }

    @ParameterizedTest
    @ValueSource(ints = {15, 40})
    void recoveryListsMoreBranchesThanFitOneReply(int count) throws Exception {
        List<Branch> branches = numbered(count).stream().sorted().map(Branch::new).toList();
        for (Branch branch : branches) {
            send(work, branch, XAResource.TMNOFLAGS, branch.name(), XAResource.TMSUCCESS);
            resource.prepare(branch);
        }
        crash();
        assertEquals(branches, recovered());
        assertEquals(branches, recovered(), "a second scan starts again");
        for (Xid xid : resource.recover(XAResource.TMSTARTRSCAN)) {
            resource.commit(xid, false);
        }
        assertEquals(count, drain(QUEUE).size());
    }

    @Test
    void aBranchThatDidNothingVotesReadOnlyAndIsForgotten() throws Exception {
        resource.start(XID, XAResource.TMNOFLAGS);
        assertEquals(List.of(), Jms.drain(work, QUEUE));
        resource.end(XID, XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_RDONLY, resource.prepare(XID));
        assertCode(XAException.XAER_NOTA, () -> resource.commit(XID, false));
    }

    @Test
    void callsOutOfTurnGetTheirErrorCodesAndHarmNothing() throws Exception {
        assertCode(XAException.XAER_NOTA, () -> resource.commit(XID, true));
        assertCode(XAException.XAER_NOTA, () -> resource.rollback(XID));
        assertCode(XAException.XAER_NOTA, () -> resource.forget(XID));
        assertCode(XAException.XAER_NOTA, () -> resource.start(XID, XAResource.TMJOIN));
        resource.start(XID, XAResource.TMNOFLAGS);
        Jms.send(work, QUEUE, "kept");
        XAResource second = xaConnection.createXASession().getXAResource();
        assertCode(XAException.XAER_DUPID, () -> second.start(XID, XAResource.TMNOFLAGS));
        assertCode(XAException.XAER_PROTO, () -> second.prepare(XID));
        resource.end(XID, XAResource.TMSUCCESS);
        assertCode(XAException.XAER_PROTO, () -> resource.commit(XID, false));
        resource.prepare(XID);
        assertCode(XAException.XAER_PROTO, () -> resource.forget(XID));
        assertCode(XAException.XAER_PROTO, () -> resource.commit(XID, true));
        second.commit(XID, false);
        assertEquals(List.of("kept"), drain(QUEUE));
    }

    private void takeAndAnswer(Message request, int endFlags) throws Exception {
        Jms.send(session, QUEUE, request);
        resource.start(XID, XAResource.TMNOFLAGS);
        Jms.receive(work, QUEUE);
        Jms.send(work, OTHER_QUEUE, "answer");
        resource.end(XID, endFlags);
    }

    private static void send(XASession owner, Xid xid, int startFlags, String text, int endFlags) throws Exception {
        owner.getXAResource().start(xid, startFlags);
        Jms.send(owner, QUEUE, text);
        owner.getXAResource().end(xid, endFlags);
    }

    private void crash() throws JMSException {
        crashAndConnect();
        Jms.abandon(xaConnection);
        connectXa();
    }

    private List<Branch> recovered() throws XAException {
        return Stream.of(resource.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN)).map(xid -> {
            assertEquals(XID.getFormatId(), xid.getFormatId());
            assertArrayEquals(XID.getBranchQualifier(), xid.getBranchQualifier());
            return new String(xid.getGlobalTransactionId(), UTF_8);
        }).sorted().map(Branch::new).toList();
    }

    private void assertQueues(List<String> requests, List<String> answers) throws JMSException {
        assertEquals(requests, drain(QUEUE));
        assertEquals(answers, drain(OTHER_QUEUE));
    }

    private static void assertCode(int expected, Executable call) {
        assertEquals(expected, assertThrows(XAException.class, call).errorCode);
    }
}
