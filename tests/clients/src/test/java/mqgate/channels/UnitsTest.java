package mqgate.channels;

import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageProducer;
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
    void aUnitOfWorkIsPutTogetherAtTheFarEndAndARepeatedNumberIsDeadLettered() throws Exception {
        defineFar("[queues.ORDERS]\nunit_of_work = true\n", "");
        defineNear("", far.port(), "");
        MessageProducer producer = near.session().createProducer(near.session().createQueue(REMOTE));
        for (int number : new int[] {3, 1, 1, 2}) {
            Message part = near.session().createTextMessage("part " + number);
            part.setStringProperty("BEA_UnitOfWork", "batch");
            part.setIntProperty("BEA_UnitOfWorkSequenceNumber", number);
            part.setBooleanProperty("BEA_IsUnitOfWorkEnd", number == 3);
            producer.send(part);
            near.session().commit();
        }
        assertArrive("part 1", "part 2", "part 3");
        far.gateway.awaitLog("dead-lettered", "MSG_SEQ_NUMBER_ERROR");
    }
}
