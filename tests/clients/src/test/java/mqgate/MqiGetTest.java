package mqgate;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQException;
import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** MQGET: matching, waiting, browsing, locking and truncation. */
class MqiGetTest extends WithMqi {
    private static final int FIRST = CMQC.MQGMO_BROWSE_FIRST;
    private static final int NEXT = CMQC.MQGMO_BROWSE_NEXT;
    private static final int UNDER_CURSOR = CMQC.MQGMO_MSG_UNDER_CURSOR;

    private MQQueue queue;

    @BeforeEach
    void openQueue() throws MQException {
        queue = open(QUEUE);
    }

    @Test
    void aBadGetHasItsReasonAndTakesNothing() throws Exception {
        put(queue, "a");
        assertAll(Map.of(CMQC.MQGMO_SYNCPOINT | CMQC.MQGMO_NO_SYNCPOINT, 2046, FIRST | CMQC.MQGMO_SYNCPOINT, 2046,
                CMQC.MQGMO_LOCK, 2046, FIRST | UNDER_CURSOR, 2046, 0x40000000, 2046, UNDER_CURSOR, 2034,
                FIRST | CMQC.MQGMO_MARK_BROWSE_HANDLE, 2298).entrySet().stream()
                .map(bad -> () -> assertReason(bad.getValue(), () -> next(queue, bad.getKey()))));
        assertReason(2037, () -> next(manager.accessQueue(QUEUE, CMQC.MQOO_BROWSE), 0));
        assertReason(2036, () -> next(manager.accessQueue(QUEUE, INPUT), FIRST));
        assertEquals(List.of("a"), all(queue, 0));
    }

    @Test
    @Tag("core")
    void idsSelectOnlyWithTheirMatchOptions() throws Exception {
        for (String name : List.of("a", "b", "c", "d")) {
            queue.put(text(name, message -> {
                message.messageId = id("message " + name);
                message.correlationId = id("correlation " + name);
            }));
        }
        int both = CMQC.MQMO_MATCH_MSG_ID | CMQC.MQMO_MATCH_CORREL_ID;
        assertReason(2033, () -> matching(both, "b", "c"));
        assertEquals("c", matching(CMQC.MQMO_MATCH_CORREL_ID, "b", "c"));
        assertEquals("d", matching(CMQC.MQMO_MATCH_MSG_ID, "d", "c"));
        assertEquals("b", matching(both, "b", "b"));
        assertEquals("a", matching(CMQC.MQMO_NONE, "x", "y"));
    }

    private String matching(int match, String messageId, String correlationId) throws Exception {
        MQMessage message = new MQMessage();
        message.messageId = id("message " + messageId);
        message.correlationId = id("correlation " + correlationId);
        MQGetMessageOptions options = getting(0);
        options.matchOptions = match;
        queue.get(message, options);
        return textOf(message);
    }

    @Test
    @Tag("core")
    void aWaitEndsWithAMessageOrWithItsInterval() throws Exception {
        MQGetMessageOptions brief = getting(CMQC.MQGMO_WAIT);
        brief.waitInterval = 30;
        assertReason(2033, () -> queue.get(new MQMessage(), brief));
        for (int browse : new int[] {NEXT, 0}) {
            Future<String> waiting = Threads.inBackground(() -> next(queue, CMQC.MQGMO_WAIT | browse));
            Jms.send(session, QUEUE, "a");
            assertTrue(Await.result(waiting).endsWith("a"));
        }
        assertEquals(1, queue.getCurrentDepth());
    }

    @Test
    void aBackoutReturnsOnlyWhatWasGotUnderSyncpoint() throws Exception {
        queue.put(text("persistent", message -> message.persistence = CMQC.MQPER_PERSISTENT));
        put(queue, "volatile", "last");
        assertEquals("persistent", next(queue, CMQC.MQGMO_SYNCPOINT_IF_PERSISTENT));
        assertEquals("volatile", next(queue, CMQC.MQGMO_SYNCPOINT_IF_PERSISTENT));
        assertEquals("last", next(queue, CMQC.MQGMO_SYNCPOINT));
        manager.backout();
        assertEquals(1, get(queue, FIRST).backoutCount);
        assertEquals(List.of("persistent", "last"), all(queue, 0));
    }

    @Test
    @Tag("core")
    void aCursorKeepsItsPlace() throws Exception {
        put(queue, "a", "b", "c");
        assertEquals(List.of("a", "b"), List.of(next(queue, NEXT), next(queue, NEXT)));
        assertEquals("b", next(queue, CMQC.MQGMO_BROWSE_MSG_UNDER_CURSOR));
        assertEquals("b", next(queue, UNDER_CURSOR));
        assertReason(2034, () -> next(queue, UNDER_CURSOR));
        queue.put(text("urgent", message -> message.priority = 9));
        assertEquals(List.of("c"), all(queue, NEXT));
        put(queue, "d");
        assertEquals(List.of("d"), all(queue, NEXT));
        assertEquals("urgent", next(queue, FIRST));
        assertEquals(List.of("a", "c", "d"), all(queue, NEXT));
    }

    @Test
    void aLockHidesAMessageUntilTheNextBrowseOrAClose() throws Exception {
        MQQueue other = anotherManager().accessQueue(QUEUE, EVERY_USE);
        put(queue, "a", "b", "c");
        assertEquals("a", next(queue, FIRST | CMQC.MQGMO_LOCK));
        assertEquals("b", next(other, FIRST));
        assertEquals("b", next(queue, NEXT | CMQC.MQGMO_LOCK));
        assertReason(2034, () -> next(other, UNDER_CURSOR));
        assertEquals("a", next(other, 0));
        assertEquals("b", next(queue, UNDER_CURSOR));
        assertEquals("c", next(queue, NEXT | CMQC.MQGMO_LOCK));
        assertEquals(List.of(), all(other, 0));
        queue.close();
        assertEquals(List.of("c"), all(other, 0));
    }

    @Test
    void unlockingShowsTheMessageAgain() throws Exception {
        MQQueue other = open(QUEUE);
        put(queue, "a");
        next(queue, FIRST | CMQC.MQGMO_LOCK);
        next(queue, CMQC.MQGMO_UNLOCK);
        assertEquals("a", next(other, FIRST));
        assertWarning(2209, () -> next(queue, CMQC.MQGMO_UNLOCK));
    }

    @Test
    void aLockGivesNoRightToRemoveAMessage() throws Exception {
        put(queue, "a");
        MQQueue browser = manager.accessQueue(QUEUE, CMQC.MQOO_BROWSE);
        next(browser, FIRST | CMQC.MQGMO_LOCK);
        assertReason(2037, () -> next(browser, UNDER_CURSOR));
        assertEquals("a", next(browser, CMQC.MQGMO_BROWSE_MSG_UNDER_CURSOR));
        assertEquals(List.of("a"), all(queue, 0));
    }

    @Test
    void aLockOutlastsABufferThatIsTooSmall() throws Exception {
        put(queue, "0123456789");
        next(queue, FIRST | CMQC.MQGMO_LOCK);
        assertWarning(2080, () -> queue.get(new MQMessage(), getting(UNDER_CURSOR), 4));
        assertEquals(List.of(), all(open(QUEUE), 0));
        assertEquals("0123456789", next(queue, UNDER_CURSOR));
    }

    @Test
    @Tag("core")
    void aShortBufferLeavesTheMessageUnlessTruncationIsAccepted() throws Exception {
        put(queue, "0123456789", "b");
        for (int flags : new int[] {0, NEXT}) {
            MQMessage part = new MQMessage();
            assertWarning(2080, () -> queue.get(part, getting(flags), 4));
            assertEquals(10, part.getTotalMessageLength());
        }
        assertEquals("0123456789", next(queue, NEXT));
        MQMessage part = new MQMessage();
        // On a new handle: the client would fill the message up from the buffer of an earlier get.
        assertWarning(2079, () -> open(QUEUE).get(part, getting(CMQC.MQGMO_ACCEPT_TRUNCATED_MSG), 4));
        assertEquals(List.of(10, "0123"), List.of(part.getTotalMessageLength(), textOf(part)));
        assertEquals(List.of("b"), all(queue, 0));
    }

    @Test
    void messagesLongerThanTheClientsFirstBufferAreBrowsedAndGotWhole() throws Exception {
        List<String> texts = List.of("a".repeat(5000), "b", "c".repeat(50_000), "d".repeat(200_000));
        put(queue, texts.toArray(String[]::new));
        assertEquals(texts, all(open(QUEUE), NEXT | CMQC.MQGMO_LOCK));
        assertEquals(texts, all(open(QUEUE), CMQC.MQGMO_SYNCPOINT));
    }
}
