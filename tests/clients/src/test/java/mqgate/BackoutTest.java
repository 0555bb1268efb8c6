package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** IBM's client moves a poison message itself, by what the gateway tells it of the queue. */
class BackoutTest extends WithGateway {
    private static final String DEAD_LETTERS = "DEV.DEAD.LETTER.QUEUE";

    @Override
    String mqsc() {
        return """
                DEFINE QLOCAL(WORK) BOTHRESH(3) BOQNAME(BACKED.OUT)
                DEFINE QALIAS(WORK.ALIAS) TARGET(WORK)
                DEFINE QLOCAL(BACKED.OUT)
                DEFINE QLOCAL(UNNAMED) BOTHRESH(3)
                DEFINE QLOCAL(MISNAMED) BOTHRESH(3) BOQNAME(MISSING)
                """;
    }

    @Tag("core")
    @ParameterizedTest
    @ValueSource(strings = {"WORK", "WORK.ALIAS"})
    void aPoisonMessageMovesToTheBackoutQueueWithItsId(String queue) throws Exception {
        String id = poison(queue);
        Message moved = Jms.receive(session, "BACKED.OUT");
        assertEquals("poison", moved.getBody(String.class));
        assertEquals(id, moved.getJMSMessageID());
    }

    @ParameterizedTest
    @ValueSource(strings = {"UNNAMED", "MISNAMED"})
    void withoutABackoutQueueItIsDeadLettered(String queue) throws Exception {
        poison(queue);
        MQMessage letter = get(open(DEAD_LETTERS), CMQC.MQGMO_NO_WAIT);
        assertEquals(CMQC.MQFMT_DEAD_LETTER_HEADER, letter.format);
        String data = new String(data(letter), UTF_8);
        assertTrue(data.startsWith("DLH ") && data.endsWith("poison"), data);
    }

    @Test
    void aListenerThatKeepsThrowingIsRelievedOfTheMessage() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        connection.createSession().createConsumer(session.createQueue("WORK")).setMessageListener(message -> {
            attempts.incrementAndGet();
            throw new IllegalStateException("fails on purpose");
        });
        Jms.send(session, "WORK", "poison");
        assertEquals("poison", Jms.receive(session, "BACKED.OUT").getBody(String.class));
        assertEquals(3, attempts.get());
    }

    /** Rolls a message back up to the threshold, sees the next one come in its place, and returns its id. */
    private String poison(String queue) throws JMSException {
        Message poison = session.createTextMessage("poison");
        Jms.send(session, queue, poison);
        Jms.send(session, queue, "healthy");
        Session work = transacted();
        MessageConsumer consumer = work.createConsumer(work.createQueue(queue));
        for (int attempt = 1; attempt <= 3; attempt++) {
            assertEquals(attempt, Jms.receive(consumer).getIntProperty("JMSXDeliveryCount"));
            work.rollback();
        }
        assertEquals("healthy", Jms.receive(consumer).getBody(String.class));
        work.commit();
        assertEquals(List.of(), drain(queue));
        return poison.getJMSMessageID();
    }
}
