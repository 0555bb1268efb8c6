package mqgate.reports;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.stream.Stream;
import mqgate.support.Await;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Each kind of report at each level of data, against all that can happen to the work which causes it. */
class ReportTableTest extends WithReports {
    enum Course { COMMIT, ROLLBACK, BROWSE, CRASH }

    static Stream<Arguments> table() {
        return Stream.of(Kind.values()).flatMap(kind -> Stream.of(Level.values())
                .flatMap(level -> Stream.of(Course.values()).map(course -> Arguments.of(kind, level, course))));
    }

    @ParameterizedTest(name = "{0} {1} {2}")
    @MethodSource("table")
    void thereIsOneReportAndOnlyForWorkThatCommits(Kind kind, Level level, Course course) throws Exception {
        MQMessage queued = kind == Kind.COD ? put(QUEUE, original(kind.option(level)), CMQC.MQPMO_NONE) : null;
        if (course == Course.BROWSE && kind == Kind.COD) {
            assertEquals(1, browse(QUEUE).size());
        } else if (course == Course.ROLLBACK) {
            begin(kind, level, queued);
            manager.backout();
            manager.disconnect();
            manager = gateway.queueManager();
        } else if (course == Course.CRASH) {
            begin(kind, level, queued);
            crash();
        }
        MQMessage original = begin(kind, level, queued);
        assertEquals(List.of(), browse(REPLIES), "before the commit");
        manager.commit();

        if (course == Course.CRASH) {
            crash();
        } else if (course == Course.BROWSE) {
            Await.until("the message is where it ends", () -> browse(QUEUE).size() == (kind == Kind.COA ? 1 : 0));
            browse(DEAD);
        }
        assertReport(original, kind.feedback, level, "QM1", theReport());
        assertEquals(kind == Kind.COA ? 1 : 0, drain(QUEUE, CMQC.MQGMO_NONE).size());
        assertEquals(kind == Kind.EXCEPTION ? 1 : 0, drain(DEAD, CMQC.MQGMO_NONE).size());
        assertEquals(List.of(), browse(REPLIES), "afterwards");
    }

    /** Does what causes the report, in a transaction that stays open, and returns the message that it is about. */
    private MQMessage begin(Kind kind, Level level, MQMessage queued) throws Exception {
        if (kind == Kind.COD) {
            assertEquals(1, drain(QUEUE, CMQC.MQGMO_SYNCPOINT).size());
            return queued;
        }
        MQMessage message = original(kind.option(level));
        if (kind == Kind.EXPIRATION) {
            message.expiry = 1;
        } else if (kind == Kind.EXCEPTION) {
            subscribeFullQueue();
        }
        return put(kind == Kind.EXCEPTION ? UNHEARD : QUEUE, message, CMQC.MQPMO_SYNCPOINT);
    }
}
