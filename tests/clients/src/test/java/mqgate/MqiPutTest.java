package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.ibm.mq.MQAsyncStatus;
import com.ibm.mq.MQException;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** MQPUT and MQPUT1: what they refuse, what they fill in, and context. */
class MqiPutTest extends WithMqi {
    private record Bad(int reason, int options, Consumer<MQMessage> change) {
        Bad(int reason, Consumer<MQMessage> change) {
            this(reason, 0, change);
        }
    }

    private static final List<Bad> BAD_PUTS = List.of(
            new Bad(2029, message -> message.messageType = 0),
            new Bad(2014, message -> message.feedback = -5),
            new Bad(2013, message -> message.expiry = 0),
            new Bad(2050, message -> message.priority = -3),
            new Bad(2047, message -> message.persistence = 7),
            new Bad(2027, message -> message.messageType = CMQC.MQMT_REQUEST),
            new Bad(2027, message -> message.report = CMQC.MQRO_COA),
            new Bad(2061, message -> message.report = 0x10000000),
            new Bad(2249, message -> message.messageFlags = 0x100),
            new Bad(2250, message -> {
                message.messageFlags = CMQC.MQMF_MSG_IN_GROUP;
                message.messageSequenceNumber = 0;
            }),
            new Bad(2251, message -> {
                message.messageFlags = CMQC.MQMF_SEGMENT;
                message.offset = -1;
            }),
            new Bad(2252, message -> {
                message.messageFlags = CMQC.MQMF_SEGMENT;
                message.messageType = CMQC.MQMT_REPORT;
                message.originalLength = 1;
            }),
            new Bad(2141, message -> message.format = CMQC.MQFMT_DEAD_LETTER_HEADER),
            new Bad(2248, message -> message.format = CMQC.MQFMT_MD_EXTENSION),
            new Bad(2260, message -> message.format = CMQC.MQFMT_XMIT_Q_HEADER),
            new Bad(2334, message -> message.format = CMQC.MQFMT_RF_HEADER_2),
            new Bad(2046, CMQC.MQPMO_NO_CONTEXT | CMQC.MQPMO_DEFAULT_CONTEXT, message -> { }),
            new Bad(2046, 0x40000000, message -> { }));

    @Override
    String objects() {
        return """
                ALTER QMGR MAXUMSGS(3)
                DEFINE QLOCAL(SMALL) MAXDEPTH(2) MAXMSGL(10)
                DEFINE QLOCAL(DEFAULTS) DEFPRTY(7) DEFPSIST(YES)
                """;
    }

    @Test
    void aBadPutOrPut1HasItsReasonAndLeavesNothing() throws Exception {
        MQQueue queue = open(QUEUE);
        assertAll(BAD_PUTS.stream().map(bad -> () -> {
            assertReason(bad.reason, () -> queue.put(text("not a header", bad.change), putting(bad.options)));
            assertReason(bad.reason, () -> put1(QUEUE, text("not a header", bad.change), bad.options));
        }));
        assertReason(2253, () -> queue.put(text("", message -> message.messageFlags = CMQC.MQMF_SEGMENT)));
        assertReason(2046, () -> queue.put(text("a"), putting(CMQC.MQPMO_SYNCPOINT | CMQC.MQPMO_NO_SYNCPOINT)));
        assertReason(2039, () -> put(manager.accessQueue(QUEUE, INPUT), "a"));
        assertEquals(0, queue.getCurrentDepth());
    }

    @Test
    void aPutWithAWarningIsKept() throws Exception {
        MQQueue queue = open(QUEUE);
        assertWarning(2104, () -> queue.put(text("odd report", message -> message.report = 0x10)));
        assertWarning(2049, () -> queue.put(text("urgent", message -> message.priority = 12)));
        assertEquals(12, get(queue, 0).priority);
        assertEquals(List.of("odd report"), all(queue, 0));
    }

    @Test
    void limitsCountUncommittedPuts() throws Exception {
        MQQueue small = open("SMALL");
        MQQueue queue = open(QUEUE);
        assertReason(2030, () -> put(small, "eleven long"));
        for (MQQueue target : List.of(small, small, queue)) {
            target.put(text("ten, it is"), putting(CMQC.MQPMO_SYNCPOINT));
        }
        assertReason(2053, () -> put(small, "c"));
        assertReason(2024, () -> queue.put(text("d"), putting(CMQC.MQPMO_SYNCPOINT)));
        manager.backout();
        put(small, "e");
        assertEquals(List.of("e"), all(small, 0));
    }

    @Test
    @Tag("core")
    void put1FillsInIdsAndDefaults() throws Exception {
        MQMessage sent = text("a", message -> message.replyToQueueName = REPLY_QUEUE);
        sent.messageId = id("replaced");
        put1("DEFAULTS", sent, CMQC.MQPMO_NEW_MSG_ID | CMQC.MQPMO_NEW_CORREL_ID);
        MQMessage got = get(open("DEFAULTS"), 0);
        assertFalse(Arrays.equals(id("replaced"), got.messageId) || Arrays.equals(id(""), got.correlationId));
        assertArrayEquals(sent.messageId, got.messageId);
        assertArrayEquals(sent.correlationId, got.correlationId);
        assertEquals(List.of(7, 1, "QM1"), List.of(got.priority, got.persistence, got.replyToQueueManagerName.trim()));
        assertReason(2085, () -> put1("MISSING", text("b"), 0));
        assertReason(2057, () -> put1("DEV.APP.MODEL.QUEUE", text("b"), 0));
    }

    @Test
    void disconnectingCommits() throws Exception {
        MQQueueManager leaving = anotherManager();
        leaving.accessQueue(QUEUE, OUTPUT).put(text("a"), putting(CMQC.MQPMO_SYNCPOINT));
        assertEquals(List.of(), all(open(QUEUE), 0));
        leaving.disconnect();
        assertEquals(List.of("a"), all(open(QUEUE), 0));
    }

    @Test
    void theOutcomeOfAsynchronousPutsCanBeAskedFor() throws Exception {
        MQQueue small = open("SMALL");
        for (String text : List.of("a", "b", "c")) {
            small.put(text(text), putting(CMQC.MQPMO_ASYNC_RESPONSE));
        }
        MQAsyncStatus status = manager.getAsyncStatus();
        assertEquals(List.of(2, 1, 2053), List.of(status.putSuccessCount, status.putFailureCount, status.reasonCode));
    }

    @Test
    void eachContextOptionTakesItsFieldsFromItsSource() throws Exception {
        MQQueue target = manager.accessQueue(OTHER_QUEUE, EVERY_USE | CMQC.MQOO_SET_ALL_CONTEXT);
        MQQueue source = manager.accessQueue(QUEUE,
                EVERY_USE | CMQC.MQOO_SAVE_ALL_CONTEXT | CMQC.MQOO_SET_ALL_CONTEXT);
        source.put(withContext("first"), putting(CMQC.MQPMO_SET_ALL_CONTEXT));
        get(source, 0);
        put(target, "plain");
        MQMessage own = get(target, 0);
        String ownOrigin = origin(own);
        assertEquals(CMQC.MQAT_JAVA, own.putApplicationType);
        assertFalse(own.userId.isBlank() || own.putApplicationName.isBlank());

        Map<Integer, List<String>> expected = Map.of(
                CMQC.MQPMO_DEFAULT_CONTEXT, List.of(identity(own), ownOrigin),
                CMQC.MQPMO_NO_CONTEXT, List.of("//", "0//"),
                CMQC.MQPMO_PASS_IDENTITY_CONTEXT, List.of("first/first/first", ownOrigin),
                CMQC.MQPMO_PASS_ALL_CONTEXT, List.of("first/first/first", "6/first/firs"),
                CMQC.MQPMO_SET_IDENTITY_CONTEXT, List.of("second/second/second", ownOrigin),
                CMQC.MQPMO_SET_ALL_CONTEXT, List.of("second/second/second", "6/second/seco"));
        for (int option : expected.keySet()) {
            target.put(withContext("second"), passing(option, source));
            MQMessage got = get(target, 0);
            assertEquals(expected.get(option), List.of(identity(got), origin(got)), "option " + option);
        }
    }

    @Test
    void contextNeedsItsOpenOptionAndAMessageThatWasRemoved() throws Exception {
        MQQueue plain = open(QUEUE);
        MQQueue saving = manager.accessQueue(QUEUE, EVERY_USE | CMQC.MQOO_SAVE_ALL_CONTEXT);
        Map.of(CMQC.MQPMO_PASS_ALL_CONTEXT, 2093, CMQC.MQPMO_PASS_IDENTITY_CONTEXT, 2094,
                CMQC.MQPMO_SET_ALL_CONTEXT, 2095, CMQC.MQPMO_SET_IDENTITY_CONTEXT, 2096).forEach((option, reason) ->
                assertReason(reason, () -> plain.put(text("a"), passing(option, saving))));
        MQQueue target = manager.accessQueue(OTHER_QUEUE, OUTPUT | CMQC.MQOO_PASS_ALL_CONTEXT);
        put(plain, "a");
        assertEquals("a", next(saving, CMQC.MQGMO_BROWSE_FIRST));
        assertReason(2098, () -> target.put(text("b"), passing(CMQC.MQPMO_PASS_ALL_CONTEXT, saving)));
        assertEquals("a", next(plain, 0));
        assertReason(2097, () -> target.put(text("b"), passing(CMQC.MQPMO_PASS_ALL_CONTEXT, plain)));
    }

    @Test
    @Tag("core")
    void randomBytesAndDescriptorsThatArePutAreThoseGot() throws Exception {
        Random random = new Random(1);
        MQQueue queue = manager.accessQueue(QUEUE, EVERY_USE | CMQC.MQOO_SET_ALL_CONTEXT);
        List<List<Object>> sent = new ArrayList<>();
        for (int length : new int[] {0, 1, 2, 3, 4095, 4096, 4097, 32_200, 32_301, 32_748, 70_001, 300_000}) {
            MQMessage message = withContext("user" + random.nextInt(1000));
            message.clearMessage();
            message.write(randomBytes(length));
            message.format = List.of("        ", "MQSTR   ", "OWNFMT  ").get(random.nextInt(3));
            message.characterSet = List.of(37, 819, 1200, 1208).get(random.nextInt(4));
            message.encoding = List.of(273, 546, 785).get(random.nextInt(3));
            message.messageType = 65_536 + random.nextInt(1000);
            message.feedback = 65_536 + random.nextInt(1000);
            message.report = CMQC.MQRO_PASS_CORREL_ID | random.nextInt(4);
            message.priority = 5;
            message.persistence = CMQC.MQPER_PERSISTENT;
            message.replyToQueueName = "reply." + random.nextInt(1000);
            message.replyToQueueManagerName = "OTHER";
            message.messageFlags = CMQC.MQMF_MSG_IN_GROUP;
            message.messageSequenceNumber = 1 + random.nextInt(1000);
            message.messageId = new byte[24];
            message.correlationId = new byte[24];
            message.groupId = new byte[24];
            List.of(message.messageId, message.correlationId, message.groupId).forEach(random::nextBytes);
            sent.add(fields(message));
            queue.put(message, putting(CMQC.MQPMO_SET_ALL_CONTEXT));
        }
        for (List<Object> expected : sent) {
            assertEquals(expected, fields(get(queue, CMQC.MQGMO_BROWSE_NEXT)));
        }
        crash();
        queue = open(QUEUE);
        for (List<Object> expected : sent) {
            assertEquals(expected, fields(get(queue, 0)));
        }
    }

    /** On a new connection, since the client repeats a failed MQPUT1's reason for every later one. */
    private void put1(String queue, MQMessage message, int options) throws MQException {
        anotherManager().put(CMQC.MQOT_Q, queue, "", "", message, putting(options));
    }

    private static List<Object> fields(MQMessage message) throws IOException {
        message.seek(0);
        return List.of(message.format, message.characterSet, message.encoding, message.messageType, message.feedback,
                message.report, message.priority, message.persistence, message.expiry, message.replyToQueueName.trim(),
                message.replyToQueueManagerName.trim(), message.messageFlags, message.messageSequenceNumber,
                identity(message), origin(message), Stream.of(message.messageId, message.correlationId, message.groupId,
                        data(message)).map(ByteBuffer::wrap).toList());
    }

    private static MQPutMessageOptions passing(int option, MQQueue source) {
        MQPutMessageOptions options = putting(option);
        options.contextReference = source;
        return options;
    }

    private static MQMessage withContext(String word) throws IOException {
        return text("a", message -> {
            message.userId = word;
            message.accountingToken = Arrays.copyOf(word.getBytes(UTF_8), 32);
            message.applicationIdData = word;
            message.putApplicationType = CMQC.MQAT_UNIX;
            message.putApplicationName = word;
            message.applicationOriginData = word.substring(0, 4);
        });
    }

    private static String identity(MQMessage message) {
        return String.join("/", message.userId.trim(), new String(message.accountingToken, UTF_8).trim(),
                message.applicationIdData.trim());
    }

    private static String origin(MQMessage message) {
        return message.putApplicationType + "/" + message.putApplicationName.trim() + "/"
                + message.applicationOriginData.trim();
    }
}
