package mqgate.reports;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.headers.MQDLH;
import java.io.IOException;
import java.util.HexFormat;
import java.util.List;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Mosquitto;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Exception reports from a route whose peer has no subscriber, and from a receiver channel. */
class GivenUpTest extends WithReports {
    private Mosquitto mosquitto;
    private Gateway far;

    @Override
    Gateway newGateway() throws IOException {
        mosquitto = Mosquitto.start();
        far = Gateway.start("name = 'QM2'", "");
        Gateway near = Gateway.start("""
                [peers.hub]
                url = "%s"
                [[routes]]
                from = { queue = "OUT" }
                to = { peer = "hub", topic = "nobody" }
                unroutable = "dead-letter"
                """.formatted(mosquitto.url()), OBJECTS + channels("QM1", "QM2", far) + """
                DEFINE QLOCAL(OUT)
                DEFINE QREMOTE(MISSING) RNAME(NO.SUCH.QUEUE) RQMNAME(QM2)
                DEFINE QREMOTE(FAR) RNAME(DEV.QUEUE.1) RQMNAME(QM2)
                """);
        far.configure("name = 'QM2'", channels("QM2", "QM1", near));
        far.restart();
        return near;
    }

    private static String channels(String own, String other, Gateway partner) {
        return """
                DEFINE QLOCAL(%2$s) USAGE(XMITQ)
                DEFINE CHANNEL(%1$s.%2$s) CHLTYPE(SDR) CONNAME('127.0.0.1(%3$d)') XMITQ(%2$s)
                DEFINE CHANNEL(%2$s.%1$s) CHLTYPE(RCVR)
                """.formatted(own, other, partner.port());
    }

    @AfterAll
    void stopPeers() {
        far.close();
        mosquitto.close();
    }

    @ParameterizedTest
    @EnumSource
    void aRouteDeadLettersAndReportsWithNoCoaOrCod(Level level) throws Exception {
        int reports = Kind.EXCEPTION.option(level) | CMQC.MQRO_COA | CMQC.MQRO_COD;
        MQMessage original = put("OUT", original(reports), CMQC.MQPMO_NONE);
        assertReport(original, CMQC.MQRC_NO_SUBS_MATCHED, level, "QM1", theReport());
        MQMessage letter = drain(DEAD, CMQC.MQGMO_NONE).get(0);
        assertEquals(CMQC.MQRC_NO_SUBS_MATCHED, new MQDLH(letter).getReason());
        assertArrayEquals(BODY, data(letter));
        assertEquals(List.of(), browse(REPLIES));
    }

    @ParameterizedTest
    @EnumSource
    void aReceiverDeadLettersAndReports(Level level) throws Exception {
        MQMessage original = put("MISSING", original(Kind.EXCEPTION.option(level) | CMQC.MQRO_COA), CMQC.MQPMO_NONE);
        assertReport(original, CMQC.MQRC_UNKNOWN_OBJECT_NAME, level, "QM2", theReport());
        assertTrue(far.run("dlq", "list").contains(id(original)));
    }

    @Test
    void aMessageThatAsksForItIsDiscardedAndStillReported() throws Exception {
        for (String queue : List.of("OUT", "MISSING")) {
            MQMessage original = put(queue, original(CMQC.MQRO_EXCEPTION | CMQC.MQRO_DISCARD_MSG), CMQC.MQPMO_NONE);
            assertArrayEquals(original.messageId, theReport().correlationId);
            String trace = (queue.equals("OUT") ? gateway : far).run("trace", id(original));
            assertTrue(trace.contains("discarded, as it asks") && !trace.contains("dead-lettered"), trace);
        }
        assertEquals(List.of(), browse(DEAD));
    }

    @Test
    void theTraceFollowsAMessageToAnotherQueueManagerAndItsReportsBack() throws Exception {
        MQMessage original = put("FAR", original(CMQC.MQRO_COA | CMQC.MQRO_COD), CMQC.MQPMO_NONE);
        String id = id(original);
        assertReport(original, CMQC.MQFB_COA, Level.PLAIN, "QM2", theReport());
        Await.until("only the COD is due", () -> gateway.run("trace", id).contains("waits for its COD from QM2"));
        assertTrue(gateway.run("trace", "--unconfirmed").contains(id));

        far.run("get", QUEUE);
        assertReport(original, CMQC.MQFB_COD, Level.PLAIN, "QM2", theReport());
        for (Gateway end : List.of(gateway, far)) {
            Await.until("it is confirmed", () -> !end.run("trace", "--unconfirmed").contains(id));
        }
        assertTrue(gateway.run("trace", id).matches("(?s).*COD +made at QM2.*COD +arrived on " + REPLIES + ".*"));
    }

    private static String id(MQMessage message) {
        return HexFormat.of().formatHex(message.messageId);
    }
}
