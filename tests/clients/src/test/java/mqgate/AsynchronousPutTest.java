package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQDestination;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.CompletionListener;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TransactionRolledBackException;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class AsynchronousPutTest extends WithGateway {
    private static final int MQPUT_REPLY = 0x96;

    private final List<Object> outcomes = new CopyOnWriteArrayList<>();
    private final CompletionListener recorder = new CompletionListener() {
        @Override
        public void onCompletion(Message message) {
            outcomes.add(message);
        }

        @Override
        public void onException(Message message, Exception failure) {
            outcomes.add(failure);
        }
    };

    @Override
    String mqsc() {
        return "DEFINE QLOCAL(SHALLOW) MAXDEPTH(1)";
    }

    @Test
    @Tag("core")
    void aPutWithADeliveryDelayIsAnswered() throws Exception {
        Session work = transacted();
        MessageProducer inTransaction = asynchronous(work, QUEUE);
        inTransaction.setDeliveryDelay(1);
        inTransaction.send(work.createTextMessage("first"));
        work.commit();
        MessageProducer alone = asynchronous(session, QUEUE);
        alone.setDeliveryDelay(1);
        alone.send(session.createTextMessage("second"), recorder);
        Await.until("the send is complete", () -> !outcomes.isEmpty());
        assertInstanceOf(Message.class, outcomes.get(0));
        assertEquals(Set.of("first", "second"), Set.copyOf(Jms.texts(Jms.receive(session, QUEUE, 2))));
    }

    @Test
    @Tag("core")
    void unansweredPutsHaveUniqueIdsThatTheConsumerSeesToo() throws Exception {
        List<String> ids = new ArrayList<>();
        try (Relay relay = Relay.to(gateway.port()); Connection watched = relay.connect()) {
            // Each session needs several blocks of reserved ids.
            for (int round = 0; round < 2; round++) {
                Session work = watched.createSession(Session.SESSION_TRANSACTED);
                MessageProducer producer = asynchronous(work, QUEUE);
                for (String text : numbered(600)) {
                    Message message = work.createTextMessage(text);
                    producer.send(message);
                    ids.add(message.getJMSMessageID());
                }
                work.commit();
            }
            assertTrue(Segment.recorded(relay, Direction.TO_CLIENT, MQPUT_REPLY).size() < 10, "puts were answered");
        }
        assertEquals(ids.size(), Set.copyOf(ids).size());
        List<String> received = new ArrayList<>();
        for (Message message : Jms.drain(transacted(), QUEUE)) {
            received.add(message.getJMSMessageID());
        }
        assertEquals(ids, received);
    }

    @Test
    void aCompletionListenerHearsOfEachSendInOrderOnceItIsDurable() throws Exception {
        MessageProducer producer = producer(session);
        for (String text : numbered(50)) {
            producer.send(session.createTextMessage(text), recorder);
        }
        Await.until("every send is complete", () -> outcomes.size() == 50);
        assertEquals(numbered(50), Jms.texts(outcomes.stream().map(Message.class::cast).toList()));
        crashAndConnect();
        assertEquals(numbered(50), drain(QUEUE));
    }

    @Test
    void aCompletionListenerHearsOfARefusal() throws Exception {
        Jms.send(session, "SHALLOW", "fits");
        session.createProducer(session.createQueue("SHALLOW")).send(session.createMessage(), recorder);
        Await.until("the send is complete", () -> !outcomes.isEmpty());
        assertEquals(CMQC.MQRC_Q_FULL, Jms.reason(assertInstanceOf(Exception.class, outcomes.get(0))));
    }

    @Test
    void aRefusedPutRollsItsTransactionBack() throws Exception {
        Session work = transacted();
        Jms.send(work, QUEUE, "beside it");
        MessageProducer producer = asynchronous(work, "SHALLOW");
        producer.send(work.createTextMessage("fits"));
        producer.send(work.createTextMessage("does not fit"));
        assertThrows(TransactionRolledBackException.class, work::commit);
        assertEquals(List.of(), drain("SHALLOW"));
        assertEquals(List.of(), drain(QUEUE));
    }

    private static MessageProducer asynchronous(Session owner, String name) throws JMSException {
        MQDestination queue = (MQDestination) owner.createQueue(name);
        queue.setPutAsyncAllowed(WMQConstants.WMQ_PUT_ASYNC_ALLOWED_ENABLED);
        return owner.createProducer(queue);
    }
}
