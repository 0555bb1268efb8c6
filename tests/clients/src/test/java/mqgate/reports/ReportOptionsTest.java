package mqgate.reports;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQException;
import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.headers.MQDLH;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Tag("core")
class ReportOptionsTest extends WithReports {
    private MQMessage cause(Kind kind, int options) throws Exception {
        MQMessage message = original(kind.option(Level.PLAIN) | options);
        message.expiry = kind == Kind.EXPIRATION ? 1 : message.expiry;
        subscribeFullQueue();
        put(kind == Kind.EXCEPTION ? UNHEARD : QUEUE, message, CMQC.MQPMO_NONE);
        if (kind == Kind.COD) {
            drain(QUEUE, CMQC.MQGMO_NONE);
        }
        return message;
    }

    @ParameterizedTest
    @EnumSource
    void theMessageIdCanBePassedOn(Kind kind) throws Exception {
        MQMessage original = cause(kind, CMQC.MQRO_PASS_MSG_ID);
        MQMessage report = theReport();
        assertArrayEquals(original.messageId, report.messageId);
        assertArrayEquals(original.messageId, report.correlationId);
    }

    @ParameterizedTest
    @EnumSource
    void theCorrelationIdCanBePassedOn(Kind kind) throws Exception {
        cause(kind, CMQC.MQRO_PASS_CORREL_ID);
        assertArrayEquals(bytes(24), theReport().correlationId);
    }

    @ParameterizedTest
    @EnumSource
    void discardAndExpiryCanBePassedOn(Kind kind) throws Exception {
        cause(kind, CMQC.MQRO_PASS_DISCARD_AND_EXPIRY | CMQC.MQRO_DISCARD_MSG);
        MQMessage report = theReport();
        int life = kind == Kind.EXPIRATION ? 600 : 36_000;
        assertTrue(life - 600 < report.expiry && report.expiry <= life, "expiry " + report.expiry);
        assertEquals(CMQC.MQRO_DISCARD_MSG, report.report);
        assertEquals(List.of(), browse(DEAD));
    }

    @Test
    void aReportWithNoWayHomeIsDiscardedOnlyIfThatWasPassedOn() throws Exception {
        for (int passed : new int[] {CMQC.MQRO_PASS_DISCARD_AND_EXPIRY, CMQC.MQRO_NONE}) {
            MQMessage message = original(CMQC.MQRO_COA | CMQC.MQRO_DISCARD_MSG | passed);
            message.replyToQueueManagerName = "NOWHERE";
            put(QUEUE, message, CMQC.MQPMO_NONE);
            assertEquals(passed == CMQC.MQRO_NONE ? 1 : 0, browse(DEAD).size());
        }
        assertEquals(CMQC.MQRC_UNKNOWN_REMOTE_Q_MGR, new MQDLH(browse(DEAD).get(0)).getReason());
        assertTrue(gateway.run("dlq", "list").contains("No transmission queue led to queue manager NOWHERE"));
    }

    @Test
    void actionNotificationsAreCarriedAndLeftToTheApplication() throws Exception {
        put(QUEUE, original(CMQC.MQRO_PAN | CMQC.MQRO_NAN), CMQC.MQPMO_NONE);
        MQMessage request = drain(QUEUE, CMQC.MQGMO_NONE).get(0);
        assertEquals(CMQC.MQRO_PAN | CMQC.MQRO_NAN, request.report);
        assertEquals("QM1", request.replyToQueueManagerName.strip(), "a blank name becomes the local one");
        assertEquals(List.of(), browse(REPLIES));

        MQMessage answer = new MQMessage();
        answer.messageType = CMQC.MQMT_REPORT;
        answer.feedback = CMQC.MQFB_PAN;
        put(REPLIES, answer, CMQC.MQPMO_NONE);
        assertEquals(CMQC.MQFB_PAN, theReport().feedback);
    }

    @ParameterizedTest
    @EnumSource
    void aReportOptionNeedsAReplyQueue(Kind kind) throws Exception {
        MQMessage message = original(kind.option(Level.PLAIN));
        message.replyToQueueName = "";
        assertEquals(CMQC.MQRC_MISSING_REPLY_TO_Q,
                assertThrows(MQException.class, () -> put(QUEUE, message, CMQC.MQPMO_NONE)).getReason());
        assertEquals(List.of(), browse(QUEUE));
    }

    @Test
    void aMessageExpiresWithoutAnyGet() throws Exception {
        MQMessage message = original(CMQC.MQRO_EXPIRATION);
        message.expiry = 3;
        put(QUEUE, message, CMQC.MQPMO_NONE);
        assertReport(message, CMQC.MQFB_EXPIRATION, Level.PLAIN, "QM1", theReport());
        assertEquals(0, manager.accessQueue(QUEUE, CMQC.MQOO_INQUIRE).getCurrentDepth());
    }

    /** The gateway cuts these 350 bytes into segments of 160, 160 and 30. */
    private void putSegmented(int reports) throws Exception {
        MQMessage message = new MQMessage();
        message.write(bytes(350));
        message.report = reports;
        message.replyToQueueName = REPLIES;
        message.messageFlags = CMQC.MQMF_SEGMENTATION_ALLOWED;
        put("SMALL", message, CMQC.MQPMO_NONE);
    }

    @Test
    void eachSegmentHasAReportThatIsASegment() throws Exception {
        putSegmented(CMQC.MQRO_COA | CMQC.MQRO_COD);
        List<MQMessage> segments = drain("SMALL", CMQC.MQGMO_NONE);
        List<MQMessage> reports = drain(REPLIES, CMQC.MQGMO_NONE);
        assertEquals(6, reports.size());
        for (int index = 0; index < 6; index++) {
            MQMessage report = reports.get(index);
            MQMessage segment = segments.get(index % 3);
            assertEquals(index < 3 ? CMQC.MQFB_COA : CMQC.MQFB_COD, report.feedback);
            assertArrayEquals(segment.groupId, report.groupId);
            assertEquals(List.of(160 * (index % 3), segment.getMessageLength(), segment.messageFlags, 0),
                    List.of(report.offset, report.originalLength, report.messageFlags, report.getMessageLength()));
        }
    }

    @Test
    void aGetOfTheWholeMessageMakesOneCod() throws Exception {
        putSegmented(CMQC.MQRO_COD_WITH_FULL_DATA);
        assertEquals(1, drain("SMALL", CMQC.MQGMO_COMPLETE_MSG).size());
        MQMessage report = theReport();
        assertEquals(0, report.messageFlags & CMQC.MQMF_SEGMENT);
        assertArrayEquals(bytes(350), data(report));
    }

    @ParameterizedTest
    @EnumSource
    void theReportsOfSegmentsAreReassembledByKind(Level level) throws Exception {
        putSegmented(Kind.COA.option(level) | Kind.COD.option(level));
        drain("SMALL", CMQC.MQGMO_NONE);
        byte[] expected = Arrays.copyOf(bytes(350), level == Level.PLAIN ? 0 : 350);
        if (level == Level.WITH_DATA) {
            Arrays.fill(expected, 100, 160, (byte) 0);
            Arrays.fill(expected, 260, 320, (byte) 0);
        }
        List<MQMessage> reports = drain(REPLIES, CMQC.MQGMO_COMPLETE_MSG);
        assertEquals(List.of(CMQC.MQFB_COA, CMQC.MQFB_COD), reports.stream().map(one -> one.feedback).toList());
        for (MQMessage report : reports) {
            assertArrayEquals(expected, data(report));
        }
        assertEquals(List.of(), browse(REPLIES));
    }

    @Test
    void anApplicationsOwnDeadLetterIsExplainedAndReplayedWithNoCodForTheMove() throws Exception {
        MQDLH header = new MQDLH();
        header.setReason(CMQC.MQRC_BACKOUT_THRESHOLD_REACHED);
        header.setDestQName(QUEUE);
        header.setDestQMgrName("QM1");
        header.setFormat("PAYMENT ");
        header.setEncoding(CMQC.MQENC_NATIVE);
        header.setCodedCharSetId(500);
        header.setPutApplName("consumer");
        MQMessage letter = original(CMQC.MQRO_COD);
        letter.clearMessage();
        letter.format = CMQC.MQFMT_DEAD_LETTER_HEADER;
        letter.characterSet = 819;
        letter.encoding = CMQC.MQENC_NATIVE;
        header.write(letter, letter.encoding, letter.characterSet);
        letter.write(BODY);
        put(DEAD, letter, CMQC.MQPMO_NONE);

        String listing = gateway.run("dlq", "list");
        assertTrue(listing.contains("2362 BACKOUT_THRESHOLD_REACHED") && listing.contains("BOTHRESH"), listing);
        assertEquals("Replayed: 1.\n", gateway.run("dlq", "replay", "--queue", QUEUE));
        assertEquals(List.of(), browse(REPLIES));
        MQMessage replayed = drain(QUEUE, CMQC.MQGMO_NONE).get(0);
        assertArrayEquals(letter.messageId, replayed.messageId);
        assertArrayEquals(BODY, data(replayed));
        assertReport(letter, CMQC.MQFB_COD, Level.PLAIN, "QM1", theReport());
    }
}
