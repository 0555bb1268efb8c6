package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;
import mqgate.support.Jms;
import mqgate.units.OrderThenCancel;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Units of order through ActiveMQ's client, whichever end redelivers. */
class UnitsTest extends WithOpenWire {
    @Test
    void aConsumerThatAcknowledgesInBatchesGetsAWholeUnit() throws JMSException {
        Session session = clients.session("jms.optimizeAcknowledge=true");
        String queue = Clients.name();
        List<String> texts = List.of("1", "2", "3");
        for (String text : texts) {
            Message message = session.createTextMessage(text);
            message.setStringProperty("JMS_BEA_UnitOfOrder", "book");
            Jms.send(session, queue, message);
        }
        assertEquals(texts, Jms.texts(Jms.receive(session, queue, texts.size())));
    }

    @ParameterizedTest
    @ValueSource(strings = {
        Clients.AT_ONCE + "&jms.redeliveryPolicy.maximumRedeliveries=-1", Clients.SERVER_REDELIVERS})
    void anOrderAndItsCancellationAreNeverProcessedOutOfOrder(String options) throws JMSException {
        OrderThenCancel.check(clients.connect(options), new ActiveMQQueue(Clients.name()),
                (producer, message, unit) -> message.setStringProperty("JMS_BEA_UnitOfOrder", unit));
    }
}
