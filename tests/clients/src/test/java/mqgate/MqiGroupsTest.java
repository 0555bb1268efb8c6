package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQException;
import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import mqgate.support.Await;
import mqgate.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Groups and segments. */
class MqiGroupsTest extends WithMqi {
    private static final int IN_GROUP = CMQC.MQMF_MSG_IN_GROUP;
    private static final int LAST = CMQC.MQMF_LAST_MSG_IN_GROUP;
    private static final int SEGMENT = CMQC.MQMF_SEGMENT;
    private static final int LAST_SEGMENT = CMQC.MQMF_LAST_SEGMENT;
    private static final int LOGICAL = CMQC.MQGMO_LOGICAL_ORDER;

    private MQQueue queue;

    @Override
    String objects() {
        return "DEFINE QLOCAL(NARROW) MAXMSGL(100)";
    }

    @BeforeEach
    void openQueue() throws MQException {
        queue = open(QUEUE);
    }

    @Test
    @Tag("core")
    void aPutInLogicalOrderIsNumberedAndAGetTellsItsStatus() throws Exception {
        putNext("one", IN_GROUP, 0);
        putNext("tw", IN_GROUP | SEGMENT, 0);
        putNext("o", IN_GROUP | LAST_SEGMENT, 0);
        putNext("three", LAST, 0);
        putNext("alone", 0, 0);
        byte[] group = get(queue, CMQC.MQGMO_BROWSE_FIRST).groupId;
        for (String expected : List.of("one 1+0 G  true", "tw 2+0 GS true", "o 2+2 GL true", "three 3+0 L  true",
                "alone 1+0    false")) {
            MQMessage message = new MQMessage();
            MQGetMessageOptions options = getting(LOGICAL);
            queue.get(message, options);
            assertEquals(expected, "%s %d+%d %c%c %b".formatted(textOf(message), message.messageSequenceNumber,
                    message.offset, options.groupStatus, options.segmentStatus, Arrays.equals(group, message.groupId)));
        }
    }

    @Test
    void aPutThatBreaksTheOrderIsRefused() throws Exception {
        putNext("a", IN_GROUP, 0);
        assertReason(2241, () -> putNext("b", 0, 0));
        assertReason(2245, () -> putNext("b", IN_GROUP, CMQC.MQPMO_SYNCPOINT));
        assertReason(2185, () -> queue.put(text("b", message -> {
            message.messageFlags = IN_GROUP;
            message.persistence = CMQC.MQPER_PERSISTENT;
        }), putting(CMQC.MQPMO_LOGICAL_ORDER)));
        putNext("c", IN_GROUP | SEGMENT, 0);
        assertReason(2242, () -> putNext("d", IN_GROUP, 0));
        assertWarning(2242, queue::close);
        assertEquals(List.of("a", "c"), all(open(QUEUE), 0));
    }

    @Test
    void aBackoutRewindsTheOrderOfPutsAndOfGets() throws Exception {
        putNext("a", IN_GROUP, CMQC.MQPMO_SYNCPOINT);
        manager.commit();
        putNext("undone", LAST, CMQC.MQPMO_SYNCPOINT);
        manager.backout();
        putNext("b", IN_GROUP, CMQC.MQPMO_SYNCPOINT);
        putNext("c", LAST, CMQC.MQPMO_SYNCPOINT);
        manager.commit();
        int flags = LOGICAL | CMQC.MQGMO_SYNCPOINT;
        assertEquals("a", next(queue, flags));
        manager.commit();
        assertEquals(List.of("b", "c"), all(queue, flags));
        manager.backout();
        assertEquals(List.of("b", "c"), all(queue, flags));
    }

    @Test
    void logicalOrderSortsInterleavedGroups() throws Exception {
        putPart("a2", "A", 2, 0, LAST);
        putPart("b1", "B", 1, 0, IN_GROUP);
        put(queue, "alone");
        putPart("a1", "A", 1, 0, IN_GROUP);
        putPart("b2", "B", 2, 0, LAST);
        List<String> logical = List.of("b1", "b2", "alone", "a1", "a2");
        assertEquals(List.of("a2", "b1", "alone", "a1", "b2"), all(open(QUEUE), CMQC.MQGMO_BROWSE_NEXT));
        assertEquals(logical, all(open(QUEUE), CMQC.MQGMO_BROWSE_NEXT | LOGICAL));
        assertEquals(logical, all(queue, LOGICAL));
    }

    @Test
    void aPartCanBeMatchedByGroupNumberAndOffset() throws Exception {
        putPart("other", "B", 2, 3, IN_GROUP | SEGMENT);
        putPart("first", "A", 1, 3, IN_GROUP | SEGMENT);
        putPart("sta", "A", 2, 0, IN_GROUP | SEGMENT);
        putPart("wanted", "A", 2, 3, IN_GROUP | SEGMENT);
        MQMessage wanted = part("", "A", 2, 3, 0);
        MQGetMessageOptions options = getting(0);
        options.matchOptions = CMQC.MQMO_MATCH_GROUP_ID | CMQC.MQMO_MATCH_MSG_SEQ_NUMBER | CMQC.MQMO_MATCH_OFFSET;
        queue.get(wanted, options);
        assertEquals("wanted", textOf(wanted));
        options.options = LOGICAL;
        assertReason(2247, () -> queue.get(part("", "A", 2, 0, 0), options));
    }

    @Test
    void aGroupIsHiddenUntilAllOfItIsAvailable() throws Exception {
        int flags = LOGICAL | CMQC.MQGMO_ALL_MSGS_AVAILABLE;
        putPart("a1", "A", 1, 0, IN_GROUP);
        putPart("a3", "A", 3, 0, LAST);
        put(queue, "alone");
        assertEquals(List.of("alone"), all(queue, flags));
        MQQueue waitedOn = anotherManager().accessQueue(QUEUE, INPUT);
        Future<String> waiting = Threads.inBackground(() -> next(waitedOn, flags | CMQC.MQGMO_WAIT));
        putPart("a2", "A", 2, 0, IN_GROUP);
        assertEquals("a1", Await.result(waiting));
        assertEquals(List.of("a2", "a3"), all(waitedOn, flags));
    }

    @Test
    void segmentsAreJoinedOnceAllAreThere() throws Exception {
        putPart("ef", "A", 1, 4, LAST_SEGMENT);
        putPart("ab", "A", 1, 0, SEGMENT);
        assertEquals(List.of(), all(queue, CMQC.MQGMO_COMPLETE_MSG));
        assertEquals(List.of(), all(queue, CMQC.MQGMO_ALL_SEGMENTS_AVAILABLE));
        putPart("cd", "A", 1, 2, SEGMENT);
        assertEquals(List.of("abcdef"), all(queue, CMQC.MQGMO_COMPLETE_MSG | CMQC.MQGMO_BROWSE_NEXT));
        assertEquals(List.of("abcdef"), all(queue, CMQC.MQGMO_COMPLETE_MSG | CMQC.MQGMO_SYNCPOINT));
        manager.backout();
        assertEquals(List.of("ab", "cd", "ef"), all(queue, LOGICAL | CMQC.MQGMO_ALL_SEGMENTS_AVAILABLE));
    }

    @Test
    void aGroupOfSegmentedMessagesIsGotMessageByMessage() throws Exception {
        putNext("o", IN_GROUP | SEGMENT, 0);
        putNext("ne", IN_GROUP | LAST_SEGMENT, 0);
        putNext("t", LAST | SEGMENT, 0);
        putNext("wo", LAST | LAST_SEGMENT, 0);
        put(queue, "alone");
        assertEquals(List.of("one", "two", "alone"),
                all(queue, LOGICAL | CMQC.MQGMO_COMPLETE_MSG | CMQC.MQGMO_ALL_MSGS_AVAILABLE));
    }

    @Test
    @Tag("core")
    void theQueueManagerSegmentsAMessageThatAllowsIt() throws Exception {
        MQQueue narrow = open("NARROW");
        MQMessage message = messageOf(randomBytes(1000));
        message.persistence = CMQC.MQPER_PERSISTENT;
        assertReason(2030, () -> narrow.put(message));
        message.messageFlags = CMQC.MQMF_SEGMENTATION_ALLOWED;
        narrow.put(message);
        assertEquals(11, narrow.getCurrentDepth());
        crash();
        assertArrayEquals(randomBytes(1000), data(get(open("NARROW"), CMQC.MQGMO_COMPLETE_MSG)));
        assertEquals(0, open("NARROW").getCurrentDepth());
    }

    private void putNext(String text, int flags, int options) throws Exception {
        queue.put(text(text, message -> message.messageFlags = flags), putting(CMQC.MQPMO_LOGICAL_ORDER | options));
    }

    private void putPart(String text, String group, int number, int offset, int flags) throws Exception {
        queue.put(part(text, group, number, offset, flags));
    }

    private static MQMessage part(String text, String group, int number, int offset, int flags) throws IOException {
        return text(text, message -> {
            message.groupId = id(group);
            message.messageSequenceNumber = number;
            message.offset = offset;
            message.messageFlags = flags;
        });
    }
}
