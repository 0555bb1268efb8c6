package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Queue;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("core")
class RefusalsTest extends WithGateway {
    @Override
    String mqsc() {
        return "DEFINE QLOCAL(SHALLOW) MAXDEPTH(2)\nDEFINE QLOCAL(SHUT) PUT(DISABLED) GET(DISABLED)";
    }

    @Test
    void aWrongQueueManagerGives2058() throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setQueueManager("ELSEWHERE");
        assertReason(2058, factory::createConnection);
        gateway.awaitLog("ELSEWHERE");
    }

    @Test
    void aWrongChannelGives2540() throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setChannel("NO.SUCH.CHANNEL");
        assertReason(2540, factory::createConnection);
        gateway.awaitLog("NO.SUCH.CHANNEL");
    }

    @Test
    void aWrongQueueGives2085() throws Exception {
        Queue missing = session.createQueue("NO.SUCH.QUEUE");
        assertReason(2085, () -> session.createProducer(missing).send(session.createMessage()));
        assertReason(2085, () -> session.createProducer(null).send(missing, session.createMessage()));
        assertReason(2085, () -> session.createConsumer(missing));
        assertSessionStillWorks();
    }

    @Test
    void aFullQueueGives2053UntilThereIsRoom() throws Exception {
        Jms.send(session, "SHALLOW", "one", "two");
        assertReason(2053, () -> Jms.send(session, "SHALLOW", "refused"));
        Jms.receive(session, "SHALLOW");
        Jms.send(session, "SHALLOW", "three");
        assertEquals(List.of("two", "three"), drain("SHALLOW"));
    }

    @Test
    void askingForAReportWithoutAReplyQueueGives2027() throws Exception {
        MQMessage message = new MQMessage();
        message.report = CMQC.MQRO_COA;
        assertReason(2027, () -> open(QUEUE).put(message));
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void anInhibitedQueueGives2051And2016() {
        assertReason(2051, () -> Jms.send(session, "SHUT", "refused"));
        assertReason(2016, () -> Jms.drain(session, "SHUT"));
        assertReason(2016, () -> Jms.receive(session, "SHUT"));
    }

    @Test
    void aListenerOnAnInhibitedQueueGoesOnWhenGetsAreAllowed() throws Exception {
        MQQueueManager manager = gateway.queueManager();
        MQQueue queue = manager.accessQueue(QUEUE, CMQC.MQOO_SET);
        queue.setInhibitGet(CMQC.MQQA_GET_INHIBITED);
        Jms.send(session, QUEUE, "late");
        BlockingQueue<Message> received = new LinkedBlockingQueue<>();
        consumer(connection.createSession()).setMessageListener(received::add);
        assertReason(2016, () -> Jms.receive(session, QUEUE));
        assertEquals(0, received.size());

        queue.setInhibitGet(CMQC.MQQA_GET_ALLOWED);
        Await.until("the listener has the message", () -> received.size() == 1);
        manager.disconnect();
    }

    @Test
    void tlsIsRefused() throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setSSLCipherSuite("TLS_AES_128_GCM_SHA256");
        assertThrows(JMSException.class, factory::createConnection);
        gateway.awaitLog("WARN", "TLS");
        assertSessionStillWorks();
    }

    private void assertSessionStillWorks() throws JMSException {
        Jms.send(session, QUEUE, "still working");
        assertEquals(List.of("still working"), drain(QUEUE));
    }
}
