package mqgate.openwire;

import javax.jms.JMSException;
import mqgate.units.OrderThenCancel;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Units of order through ActiveMQ's client, whichever end redelivers. */
class UnitsTest extends WithOpenWire {
    @ParameterizedTest
    @ValueSource(strings = {
        Clients.AT_ONCE + "&jms.redeliveryPolicy.maximumRedeliveries=-1", Clients.SERVER_REDELIVERS})
    void anOrderAndItsCancellationAreNeverProcessedOutOfOrder(String options) throws JMSException {
        OrderThenCancel.check(clients.connect(options), new ActiveMQQueue(Clients.name()),
                (producer, message, unit) -> message.setStringProperty("JMS_BEA_UnitOfOrder", unit));
    }
}
