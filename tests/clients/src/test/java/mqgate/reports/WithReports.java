package mqgate.reports;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQException;
import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.GregorianCalendar;
import java.util.List;
import java.util.Random;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInstance;

/** One gateway for a class, and for each test a connection of the base Java classes and empty queues. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class WithReports {
    static final String QUEUE = "DEV.QUEUE.1";
    static final String REPLIES = "DEV.QUEUE.3";
    static final String DEAD = "DEV.DEAD.LETTER.QUEUE";
    /** An alias of a topic. After {@link #subscribeFullQueue}, what is put to it is given up. */
    static final String UNHEARD = "UNHEARD";
    static final byte[] BODY = bytes(150);
    static final String OBJECTS = """
            DEFINE QLOCAL(FULL) MAXDEPTH(0)
            DEFINE QLOCAL(SMALL) MAXMSGL(160)
            DEFINE TOPIC(NEWS) TOPICSTR('news')
            DEFINE QALIAS(UNHEARD) TARGET(NEWS) TARGTYPE(TOPIC)
            """;

    Gateway gateway;
    MQQueueManager manager;
    private long startedAt;

    /** How much of {@link #BODY} a report has. */
    enum Level {
        PLAIN(0), WITH_DATA(100), WITH_FULL_DATA(150);

        final int length;

        Level(int length) {
            this.length = length;
        }
    }

    enum Kind {
        COA(CMQC.MQFB_COA, CMQC.MQRO_COA, CMQC.MQRO_COA_WITH_DATA, CMQC.MQRO_COA_WITH_FULL_DATA),
        COD(CMQC.MQFB_COD, CMQC.MQRO_COD, CMQC.MQRO_COD_WITH_DATA, CMQC.MQRO_COD_WITH_FULL_DATA),
        EXPIRATION(CMQC.MQFB_EXPIRATION, CMQC.MQRO_EXPIRATION, CMQC.MQRO_EXPIRATION_WITH_DATA,
                CMQC.MQRO_EXPIRATION_WITH_FULL_DATA),
        EXCEPTION(CMQC.MQRC_Q_FULL, CMQC.MQRO_EXCEPTION, CMQC.MQRO_EXCEPTION_WITH_DATA,
                CMQC.MQRO_EXCEPTION_WITH_FULL_DATA);

        final int feedback;
        private final int[] options;

        Kind(int feedback, int... options) {
            this.feedback = feedback;
            this.options = options;
        }

        int option(Level level) {
            return options[level.ordinal()];
        }
    }

    Gateway newGateway() throws IOException {
        return Gateway.start("", OBJECTS);
    }

    @BeforeAll
    void startGateway() throws IOException {
        gateway = newGateway();
    }

    @AfterAll
    void stopGateway() {
        gateway.close();
    }

    @BeforeEach
    void connect() throws MQException {
        startedAt = System.currentTimeMillis();
        manager = gateway.queueManager();
        for (String queue : List.of(QUEUE, "SMALL", REPLIES, DEAD)) {
            drain(queue, CMQC.MQGMO_NONE);
        }
    }

    @AfterEach
    void disconnect() throws MQException {
        manager.disconnect();
    }

    void crash() throws MQException {
        gateway.restart();
        Jms.abandon(manager::disconnect);
        manager = gateway.queueManager();
    }

    void subscribeFullQueue() throws MQException {
        MQQueue full = manager.accessQueue("FULL", CMQC.MQOO_OUTPUT | CMQC.MQOO_INPUT_SHARED);
        manager.accessTopic(full, "news", "", CMQC.MQSO_CREATE | CMQC.MQSO_NON_DURABLE);
    }

    static byte[] bytes(int count) {
        byte[] bytes = new byte[count];
        new Random(count).nextBytes(bytes);
        return bytes;
    }

    /** No field has its initial value, so that one which is wrongly copied or left out shows. */
    static MQMessage original(int reports) throws IOException {
        MQMessage message = new MQMessage();
        message.write(BODY);
        message.report = reports;
        message.messageType = CMQC.MQMT_APPL_FIRST;
        message.expiry = 36_000;
        message.feedback = CMQC.MQFB_APPL_FIRST;
        message.encoding = CMQC.MQENC_INTEGER_REVERSED | CMQC.MQENC_DECIMAL_REVERSED | CMQC.MQENC_FLOAT_IEEE_REVERSED;
        message.characterSet = 500;
        message.format = "PAYMENT ";
        message.priority = 7;
        message.persistence = CMQC.MQPER_PERSISTENT;
        message.correlationId = bytes(24);
        message.replyToQueueName = REPLIES;
        message.userId = "alice";
        message.accountingToken = bytes(32);
        message.applicationIdData = "identity";
        message.putApplicationType = CMQC.MQAT_USER_FIRST;
        message.putApplicationName = "payments";
        message.putDateTime = new GregorianCalendar(2001, 1, 3);
        message.applicationOriginData = "orig";
        message.groupId = Arrays.copyOf(bytes(23), 24);
        message.messageSequenceNumber = 3;
        message.messageFlags = CMQC.MQMF_MSG_IN_GROUP;
        return message;
    }

    MQMessage put(String name, MQMessage message, int options) throws MQException {
        MQPutMessageOptions putOptions = new MQPutMessageOptions();
        putOptions.options = options | CMQC.MQPMO_SET_ALL_CONTEXT;
        MQQueue queue = manager.accessQueue(name, CMQC.MQOO_OUTPUT | CMQC.MQOO_SET_ALL_CONTEXT);
        queue.put(message, putOptions);
        queue.close();
        return message;
    }

    /** Gets with these options until there is no message. */
    List<MQMessage> drain(String name, int options) throws MQException {
        MQQueue queue = manager.accessQueue(name, CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_BROWSE);
        List<MQMessage> messages = new ArrayList<>();
        try {
            while (true) {
                MQGetMessageOptions getOptions = new MQGetMessageOptions();
                getOptions.options = options;
                MQMessage message = new MQMessage();
                queue.get(message, getOptions);
                messages.add(message);
            }
        } catch (MQException end) {
            assertEquals(CMQC.MQRC_NO_MSG_AVAILABLE, end.getReason());
        }
        queue.close();
        return messages;
    }

    List<MQMessage> browse(String queue) throws MQException {
        return drain(queue, CMQC.MQGMO_BROWSE_NEXT);
    }

    /** Waits for a report, which must be the only one. */
    MQMessage theReport() throws MQException {
        Await.until("a report has come", () -> !browse(REPLIES).isEmpty());
        List<MQMessage> reports = drain(REPLIES, CMQC.MQGMO_NONE);
        assertEquals(1, reports.size(), "reports");
        return reports.get(0);
    }

    static byte[] data(MQMessage message) throws IOException {
        byte[] data = new byte[message.getDataLength()];
        message.readFully(data);
        return data;
    }

    /** Checks the data and every field of the descriptor, for an original that asks for nothing to be passed on. */
    void assertReport(MQMessage original, int feedback, Level level, String maker, MQMessage report)
            throws IOException {
        assertEquals(CMQC.MQMD_VERSION_2, report.getVersion());
        assertEquals(CMQC.MQRO_NONE, report.report);
        assertEquals(CMQC.MQMT_REPORT, report.messageType);
        assertEquals(CMQC.MQEI_UNLIMITED, report.expiry);
        assertEquals(feedback, report.feedback);
        assertEquals(original.encoding, report.encoding);
        assertEquals(500, report.characterSet);
        assertEquals("PAYMENT ", report.format);
        assertEquals(7, report.priority);
        assertEquals(CMQC.MQPER_PERSISTENT, report.persistence);
        assertFalse(Arrays.equals(original.messageId, report.messageId), "a report has an id of its own");
        assertFalse(Arrays.equals(CMQC.MQMI_NONE, report.messageId), "a report has an id");
        assertArrayEquals(original.messageId, report.correlationId);
        assertEquals(0, report.backoutCount);
        assertEquals("", report.replyToQueueName.strip());
        assertEquals(maker, report.replyToQueueManagerName.strip());
        assertEquals("alice", report.userId.strip());
        assertArrayEquals(bytes(32), report.accountingToken);
        assertEquals("identity", report.applicationIdData.strip());
        assertEquals(CMQC.MQAT_QMGR, report.putApplicationType);
        assertEquals(maker, report.putApplicationName.strip());
        long putAt = report.putDateTime.getTimeInMillis();
        assertTrue(startedAt - 10 <= putAt && putAt <= System.currentTimeMillis(), "it is dated when it was made");
        assertEquals("", report.applicationOriginData.strip());
        assertArrayEquals(Arrays.copyOf(bytes(23), 24), report.groupId);
        assertEquals(3, report.messageSequenceNumber);
        assertEquals(0, report.offset);
        assertEquals(CMQC.MQMF_MSG_IN_GROUP, report.messageFlags);
        assertEquals(CMQC.MQOL_UNDEFINED, report.originalLength);
        assertArrayEquals(Arrays.copyOf(BODY, level.length), data(report));
    }
}
