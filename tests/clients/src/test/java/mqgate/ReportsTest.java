package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.headers.MQDLH;
import java.util.Arrays;
import java.util.List;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Jms;
import mqgate.support.Reports;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("core")
class ReportsTest extends WithGateway {
    @Test
    void theCoaComesAtThePutsCommitAndTheCodAtTheConsumersCommit() throws Exception {
        Reports reports = new Reports(session, REPLY_QUEUE);
        Session work = transacted();
        Jms.send(work, QUEUE, reports.request(work.createTextMessage("undone")));
        work.rollback();
        Message order = reports.request(work.createTextMessage("order"));
        Jms.send(work, QUEUE, order);
        assertEquals(List.of(), reports.coas());
        work.commit();
        List<String> once = List.of(order.getJMSMessageID());
        assertEquals(once, reports.coas());

        assertEquals(1, Jms.browse(session, QUEUE).size());
        Jms.receive(work, QUEUE);
        work.rollback();
        Jms.receive(work, QUEUE);
        assertEquals(List.of(), reports.cods(), "a browse, a rollback and an open get are no delivery");
        work.commit();
        assertEquals(once, reports.cods());
        assertEquals(once, reports.coas());
    }

    @Test
    void aSenderFindsItsReportsBySelectingOnItsMessageId() throws Exception {
        Reports reports = new Reports(session, REPLY_QUEUE);
        Message mine = reports.request(session.createTextMessage("mine"));
        Jms.send(session, QUEUE, reports.request(session.createTextMessage("another's")));
        Jms.send(session, QUEUE, mine);
        assertEquals(2, drain(QUEUE).size());

        MessageConsumer consumer = session.createConsumer(session.createQueue(REPLY_QUEUE),
                "JMSCorrelationID = '" + mine.getJMSMessageID() + "'");
        assertEquals(CMQC.MQFB_COA, Jms.receive(consumer).getIntProperty("JMS_IBM_Feedback"));
        assertEquals(CMQC.MQFB_COD, Jms.receive(consumer).getIntProperty("JMS_IBM_Feedback"));
        assertNull(consumer.receiveNoWait());
    }

    @Test
    void aReportCarriesTheDataThatWasAskedFor() throws Exception {
        byte[] body = randomBytes(150);
        MQMessage original = put(body, CMQC.MQRO_COA_WITH_DATA | CMQC.MQRO_COD_WITH_FULL_DATA, REPLY_QUEUE);
        get(open(QUEUE), CMQC.MQGMO_NO_SYNCPOINT);

        MQQueue replies = open(REPLY_QUEUE);
        MQMessage coa = get(replies, CMQC.MQGMO_NO_WAIT);
        assertReport(CMQC.MQFB_COA, original, coa);
        assertArrayEquals(Arrays.copyOf(body, 100), data(coa));
        MQMessage cod = get(replies, CMQC.MQGMO_NO_WAIT);
        assertReport(CMQC.MQFB_COD, original, cod);
        assertArrayEquals(body, data(cod));
    }

    @Test
    void anUndeliverableReportIsDeadLetteredWithItsReason() throws Exception {
        byte[] body = randomBytes(20);
        MQMessage original = put(body, CMQC.MQRO_COD_WITH_FULL_DATA, "NO.SUCH.QUEUE");
        assertArrayEquals(body, data(get(open(QUEUE), CMQC.MQGMO_NO_SYNCPOINT)));

        MQMessage letter = get(open("DEV.DEAD.LETTER.QUEUE"), CMQC.MQGMO_NO_WAIT);
        assertReport(CMQC.MQFB_COD, original, letter);
        assertEquals(CMQC.MQFMT_DEAD_LETTER_HEADER, letter.format);
        MQDLH header = new MQDLH(letter);
        assertEquals(CMQC.MQRC_UNKNOWN_OBJECT_NAME, header.getReason());
        assertEquals("NO.SUCH.QUEUE", header.getDestQName().strip());
        assertEquals("QM1", header.getDestQMgrName().strip());
        assertArrayEquals(body, data(letter));
    }

    private MQMessage put(byte[] body, int reports, String replyQueue) throws Exception {
        MQMessage message = messageOf(body);
        message.persistence = CMQC.MQPER_PERSISTENT;
        message.report = reports;
        message.replyToQueueName = replyQueue;
        open(QUEUE).put(message);
        return message;
    }

    private static void assertReport(int feedback, MQMessage original, MQMessage report) {
        assertEquals(CMQC.MQMT_REPORT, report.messageType);
        assertEquals(feedback, report.feedback);
        assertEquals(CMQC.MQRO_NONE, report.report);
        assertEquals(CMQC.MQPER_PERSISTENT, report.persistence);
        assertArrayEquals(original.messageId, report.correlationId);
        assertFalse(Arrays.equals(original.messageId, report.messageId), "a report has an id of its own");
    }
}
