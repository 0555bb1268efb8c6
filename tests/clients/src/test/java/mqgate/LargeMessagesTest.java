package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.util.List;
import javax.jms.BytesMessage;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("core")
class LargeMessagesTest extends WithGateway {
    private static final int DEFAULT_LIMIT = 4 * 1024 * 1024;

    @Override
    String mqsc() {
        return """
                ALTER QMGR MAXMSGL(33554432)
                ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MAXMSGL(33554432)
                DEFINE QLOCAL(LARGE) MAXMSGL(33554432)
                """;
    }

    @ParameterizedTest
    @ValueSource(ints = {100_000, 20_000_000})
    void aLargeMessageArrivesWhole(int size) throws Exception {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(randomBytes(size));
        Jms.send(session, "LARGE", message);
        assertArrayEquals(randomBytes(size), Jms.receive(session, "LARGE").getBody(byte[].class));
        assertEquals(List.of(), drain("LARGE"));
    }

    @Test
    void everySizeAroundTheEndOfASegmentArrivesWhole() throws Exception {
        MQQueue queue = open(QUEUE);
        for (int size = 32_100; size < 32_400; size++) {
            queue.put(messageOf(randomBytes(size)));
            assertArrayEquals(randomBytes(size), data(get(queue, CMQC.MQGMO_NO_WAIT)));
        }
    }

    @Test
    void aQueueTakesItsLimitAndNotAByteMore() throws Exception {
        MQQueue queue = open(QUEUE);
        assertReason(CMQC.MQRC_MSG_TOO_BIG_FOR_Q, () -> queue.put(messageOf(new byte[DEFAULT_LIMIT + 1])));
        queue.put(messageOf(randomBytes(DEFAULT_LIMIT)));
        assertArrayEquals(randomBytes(DEFAULT_LIMIT), data(get(queue, CMQC.MQGMO_NO_WAIT)));
    }

    @Test
    void aDefaultChannelCarriesFourMebibytesAndNotAByteMore() throws Exception {
        try (Gateway plain = Gateway.start()) {
            MQQueueManager manager = plain.queueManager();
            MQQueue queue = manager.accessQueue(QUEUE, CMQC.MQOO_OUTPUT | CMQC.MQOO_INPUT_SHARED);
            assertReason(CMQC.MQRC_DATA_LENGTH_ERROR, () -> queue.put(messageOf(new byte[DEFAULT_LIMIT + 1])));
            queue.put(messageOf(randomBytes(DEFAULT_LIMIT)));
            assertArrayEquals(randomBytes(DEFAULT_LIMIT), data(get(queue, CMQC.MQGMO_NO_WAIT)));
            manager.disconnect();
        }
    }

    @Test
    void aMessageTooLongForTheReadersBufferStaysOnTheQueue() throws Exception {
        MQQueue queue = open(QUEUE);
        queue.put(messageOf(randomBytes(5000)));
        assertReason(CMQC.MQRC_TRUNCATED_MSG_FAILED, () -> queue.get(new MQMessage(), new MQGetMessageOptions(), 100));
        assertArrayEquals(randomBytes(5000), data(get(queue, CMQC.MQGMO_NO_WAIT)));
    }
}
