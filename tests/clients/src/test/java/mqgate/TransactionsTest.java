package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.constants.CMQC;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import mqgate.support.Jms;
import mqgate.support.Relay;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("core")
class TransactionsTest extends WithGateway {
    @Override
    String mqsc() {
        return "DEFINE QLOCAL(SHALLOW) MAXDEPTH(1)";
    }

    @Test
    void putsAppearAtCommitAndNeverAfterRollback() throws Exception {
        Session work = transacted();
        Jms.send(work, QUEUE, "undone");
        work.rollback();
        Jms.send(work, QUEUE, "one", "two");
        assertEquals(List.of(), drain(QUEUE));
        work.commit();
        assertEquals(List.of("one", "two"), drain(QUEUE));
    }

    @Test
    void rolledBackMessagesReturnInOrderWithTheirDeliveryCount() throws Exception {
        Jms.send(session, QUEUE, "one", "two", "three");
        Session work = transacted();
        MessageConsumer consumer = consumer(work);
        for (int delivery = 1; delivery <= 3; delivery++) {
            work.rollback();
            for (String text : List.of("one", "two")) {
                Message message = Jms.receive(consumer);
                assertEquals(text, message.getBody(String.class));
                assertEquals(delivery, message.getIntProperty("JMSXDeliveryCount"));
                assertEquals(delivery > 1, message.getJMSRedelivered());
            }
        }
        work.commit();
        work.close();
        assertEquals(List.of("three"), drain(QUEUE));
    }

    @Test
    void recoveringASessionRedeliversOnlyWhatWasNotAcknowledged() throws Exception {
        Jms.send(session, QUEUE, "acknowledged", "forgotten");
        Session manual = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = consumer(manual);
        Jms.receive(consumer).acknowledge();
        Jms.receive(consumer);
        manual.recover();
        assertEquals(List.of("forgotten"), drain(QUEUE));
    }

    @Test
    void closingASessionRollsItsWorkBack() throws Exception {
        Jms.send(session, QUEUE, "request");
        try (Session work = transacted()) {
            takeAndAnswer(work);
        }
        assertRolledBack();
    }

    @Test
    void aBrokenConnectionRollsItsWorkBack() throws Exception {
        Jms.send(session, QUEUE, "request");
        try (Relay relay = Relay.to(gateway.port())) {
            Connection doomed = relay.connect();
            takeAndAnswer(doomed.createSession(Session.SESSION_TRANSACTED));
            relay.cut();
            assertRolledBack();
            Jms.abandon(doomed);
        }
    }

    /** In a transaction, IBM's client does not wait for the answer to such a send. */
    @Test
    void aProducerWithoutADestinationKnowsTheIdsOfItsMessages() throws Exception {
        Session work = transacted();
        MessageProducer producer = work.createProducer(null);
        List<String> ids = new ArrayList<>();
        for (String text : numbered(5)) {
            Message message = work.createTextMessage(text);
            producer.send(work.createQueue(QUEUE), message);
            ids.add(message.getJMSMessageID());
        }
        work.commit();
        assertEquals(5, Set.copyOf(ids).size());
        MessageConsumer consumer = consumer(session);
        for (String id : ids) {
            assertEquals(id, Jms.receive(consumer).getJMSMessageID());
        }
    }

    @Test
    void aRefusedPutThatWasNotAnsweredFailsTheWholeCommit() throws Exception {
        Session work = transacted();
        MessageProducer producer = work.createProducer(null);
        Queue shallow = work.createQueue("SHALLOW");
        producer.send(shallow, work.createTextMessage("fits"));
        producer.send(shallow, work.createTextMessage("does not fit"));
        assertReason(CMQC.MQRC_BACKED_OUT, work::commit);
        assertEquals(List.of(), drain("SHALLOW"));
        producer.send(shallow, work.createTextMessage("afterwards"));
        work.commit();
        assertEquals(List.of("afterwards"), drain("SHALLOW"));
    }

    private void takeAndAnswer(Session work) throws JMSException {
        Jms.receive(work, QUEUE);
        Jms.send(work, OTHER_QUEUE, "answer");
        assertEquals(List.of(), drain(QUEUE));
    }

    private void assertRolledBack() throws JMSException {
        Message request = Jms.receive(session, QUEUE);
        assertEquals("request", request.getBody(String.class));
        assertEquals(2, request.getIntProperty("JMSXDeliveryCount"));
        assertEquals(List.of(), drain(OTHER_QUEUE));
    }
}
