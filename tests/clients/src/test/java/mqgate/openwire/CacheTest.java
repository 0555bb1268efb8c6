package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.openwire.OpenWireFormat;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** OpenWire's marshalling cache, with more names than it has slots. */
@Tag("core")
class CacheTest extends WithOpenWire {
    private static final int SLOTS = 256;

    private ActiveMQConnection connect(String option) throws JMSException {
        String url = "tcp://" + Ports.HOST + ":" + gateway.openWirePort() + "?" + option;
        return (ActiveMQConnection) clients.start(new ActiveMQConnectionFactory(url).createConnection());
    }

    private static List<Queue> queues(Session session, int count) throws JMSException {
        List<Queue> queues = new ArrayList<>();
        while (queues.size() < count) {
            queues.add(session.createQueue(Clients.name()));
        }
        return queues;
    }

    @ParameterizedTest
    @CsvSource({"wireFormat.cacheEnabled=true, true", "wireFormat.cacheEnabled=false, false",
        "wireFormat.cacheSize=128, false"})
    void eachMessageReachesItsOwnQueueAndConsumer(String option, boolean isCached) throws Exception {
        ActiveMQConnection connection = connect(option);
        assertEquals(isCached, ((OpenWireFormat) connection.getTransport().getWireFormat()).isCacheEnabled());
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        List<Queue> queues = queues(session, 100);
        List<MessageConsumer> consumers = new ArrayList<>();
        for (Queue queue : queues) {
            consumers.add(session.createConsumer(queue));
        }
        // Steps of every size name each queue again at every age of its slot.
        for (int step = 0; step < 2 * SLOTS; step++) {
            int index = step * (step + 1) / 2 % queues.size();
            try (MessageProducer producer = session.createProducer(queues.get(index))) {
                producer.send(session.createTextMessage("" + step));
            }
            session.commit();
            TextMessage message = (TextMessage) Jms.receive(consumers.get(index));
            assertEquals("" + step, message.getText());
            assertEquals(queues.get(index), message.getJMSDestination());
        }
        session.commit();
    }

    @Test
    void aSlotThatTheClientFilledUnseenSendsNothingAstray() throws Exception {
        Session session = clients.session();
        MessageProducer producer = session.createProducer(null);
        List<Queue> earlier = queues(session, SLOTS + 50);
        for (Queue queue : earlier) {
            producer.send(queue, session.createTextMessage("own"));
        }
        Queue next = session.createQueue(Clients.name());
        Message unwritable = session.createMessage();
        unwritable.setJMSCorrelationID("x".repeat(70_000));
        assertThrows(JMSException.class, () -> producer.send(next, unwritable));
        assertThrows(JMSException.class, () -> producer.send(next, session.createTextMessage("astray")));
        Await.until("the cause is logged", () -> !gateway.logLines("cache slot").isEmpty());

        Session other = clients.session();
        List<List<String>> held = new ArrayList<>();
        for (Queue queue : earlier) {
            held.add(Jms.texts(Jms.browse(other, queue.getQueueName())));
        }
        assertEquals(Collections.nCopies(earlier.size(), List.of("own")), held);
    }
}
