package mqgate.channels;

import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.Test;

/** Both kinds of unit cross a channel. */
class UnitsTest extends WithPair {
    @Test
    void priorityDoesNotReorderAUnitOfOrderOnTheWay() throws Exception {
        join("BATCHSZ(3)", "");
        MessageProducer producer = near.session().createProducer(near.session().createQueue(REMOTE));
        for (int priority = 0; priority < 8; priority++) {
            Message message = near.session().createTextMessage(Integer.toString(priority));
            message.setStringProperty("BEA_UnitOfOrder", "book");
            producer.send(message, DeliveryMode.PERSISTENT, priority, 0);
        }
        near.session().commit();
        assertArrive("0", "1", "2", "3", "4", "5", "6", "7");
    }

    @Test
    void aUnitOfWorkFromActiveMqsClientCrossesToo() throws Exception {
        defineFar("[queues.ORDERS]\nunit_of_work = true\n", "");
        defineNear("", far.port(), "");
        String url = "tcp://" + Ports.HOST + ":" + near.gateway.openWirePort();
        try (Connection connection = new ActiveMQConnectionFactory(url).createConnection()) {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            for (int number : new int[] {2, 1}) {
                session.createProducer(session.createQueue(REMOTE)).send(part(session, "JMS_BEA_", number, 2));
            }
        }
        assertArrive("part 1", "part 2");
    }

    private static Message part(Session session, String prefix, int number, int end) throws Exception {
        Message part = session.createTextMessage("part " + number);
        part.setStringProperty(prefix + "UnitOfWork", "batch");
        part.setIntProperty(prefix + "UnitOfWorkSequenceNumber", number);
        part.setBooleanProperty(prefix + "IsUnitOfWorkEnd", number == end);
        return part;
    }

    @Test
    void aUnitOfWorkIsPutTogetherAtTheFarEndAndARepeatedNumberIsDeadLettered() throws Exception {
        defineFar("[queues.ORDERS]\nunit_of_work = true\n", "");
        defineNear("", far.port(), "");
        MessageProducer producer = near.session().createProducer(near.session().createQueue(REMOTE));
        for (int number : new int[] {3, 1, 1, 2}) {
            producer.send(part(near.session(), "BEA_", number, 3));
            near.session().commit();
        }
        assertArrive("part 1", "part 2", "part 3");
        far.gateway.awaitLog("dead-lettered", "MSG_SEQ_NUMBER_ERROR");
    }
}
