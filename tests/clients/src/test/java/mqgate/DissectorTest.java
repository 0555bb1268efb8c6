package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Reports;
import mqgate.support.Segment;
import mqgate.support.Tshark;
import org.junit.jupiter.api.Test;

/** Wireshark's dissector is a second reader of what the gateway sends, independent of IBM's client. */
class DissectorTest extends WithGateway {
    private static final String FAULTY = Tshark.FROM_SERVER + " && (_ws.malformed || _ws.expert.severity == error)";
    /**
     * ID, STATUS, HEARTBEAT, SOCKET_ACTION, ASYNC_MESSAGE and NOTIFICATION; then the replies to MQCONN, MQDISC,
     * MQOPEN, MQCLOSE, MQPUT, MQPUT1, MQINQ, MQCMIT, MQBACK, SPI and MQSTAT.
     */
    private static final Set<Integer> EXPECTED_TYPES = Set.of(0x01, 0x05, 0x09, 0x0C, 0x0D, 0x0F,
            0x91, 0x92, 0x93, 0x94, 0x96, 0x97, 0x99, 0x9A, 0x9B, 0x9C, 0x9D);

    @Override
    String mqsc() {
        return "ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) HBINT(2)";
    }

    @Test
    void tsharkDecodesEverySegmentThatTheGatewaySends() throws Exception {
        try (Relay relay = Relay.to(gateway.port())) {
            converseInJms(relay);
            converseInBaseJava(relay);
            assertReason(CMQC.MQRC_UNKNOWN_CHANNEL_NAME, () -> relay.connect("NO.SUCH.CHANNEL"));

            Tshark tshark = new Tshark(gateway.directory(), relay.recording());
            assertEquals(List.of(), tshark.values(FAULTY, "frame.number"));
            List<Integer> decoded = tshark.values(Tshark.FROM_SERVER, "mq.tsh.type").stream()
                    .map(Integer::decode).toList();
            assertEquals(EXPECTED_TYPES, Set.copyOf(decoded));
            List<Integer> undecoded = new ArrayList<>();
            for (int socket = 0; socket < relay.connections(); socket++) {
                Segment.split(relay.bytes(socket, Direction.TO_CLIENT)).forEach(sent -> undecoded.add(sent.type()));
            }
            decoded.forEach(undecoded::remove);
            assertEquals(List.of(), undecoded);
            assertTrue(tshark.values(Tshark.FROM_SERVER, "mq.md.feedback").containsAll(List.of("259", "260")));
            assertEquals(List.of("2085"), tshark.values(Tshark.FROM_SERVER, "mq.dlh.reason"));
        }
    }

    @Test
    void theCheckNoticesADamagedSegment() throws Exception {
        try (Relay relay = Relay.to(gateway.port())) {
            relay.connect().close();
            Relay.Chunk reply = relay.recording().stream()
                    .filter(chunk -> chunk.direction() == Direction.TO_CLIENT).findFirst().orElseThrow();
            byte[] truncated = ByteBuffer.wrap(Arrays.copyOf(reply.bytes(), 80)).putInt(4, 80).array();
            Tshark tshark = new Tshark(gateway.directory(), List.of(new Relay.Chunk(0, reply.direction(), truncated)));
            assertEquals(List.of("1"), tshark.values(FAULTY, "frame.number"));
        }
    }

    private void converseInJms(Relay relay) throws Exception {
        try (Connection watched = relay.connectionFactory().createConnection("app", "a password")) {
            watched.start();
            Session work = watched.createSession(Session.SESSION_TRANSACTED);
            Reports reports = new Reports(watched.createSession(), REPLY_QUEUE);
            Jms.send(work, QUEUE, reports.request(work.createTextMessage("order")));
            work.createProducer(null).send(work.createQueue(QUEUE), work.createTextMessage("x".repeat(100_000)));
            work.commit();
            assertEquals(2, Jms.browse(work, QUEUE).size());
            Jms.receive(work, QUEUE, 2);
            work.rollback();
            assertReason(CMQC.MQRC_UNKNOWN_OBJECT_NAME, () -> Jms.send(work, "NO.SUCH.QUEUE", "refused"));

            List<Message> heard = new CopyOnWriteArrayList<>();
            consumer(watched.createSession()).setMessageListener(heard::add);
            Await.until("the listener has both messages", () -> heard.size() == 2);
            reports.await(1, 1);
            Await.until("the gateway has sent a heartbeat",
                    () -> !Segment.recorded(relay, Direction.TO_CLIENT, Segment.HEARTBEAT).isEmpty());
        }
    }

    private void converseInBaseJava(Relay relay) throws Exception {
        MQQueueManager manager = relay.queueManager();
        MQMessage message = messageOf(randomBytes(33));
        message.report = CMQC.MQRO_COA_WITH_DATA;
        message.replyToQueueName = "NO.SUCH.QUEUE";
        manager.put(QUEUE, message);
        MQQueue letters = manager.accessQueue("DEV.DEAD.LETTER.QUEUE", CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_INQUIRE);
        assertEquals(1, letters.getCurrentDepth());
        get(letters, CMQC.MQGMO_NO_WAIT);
        manager.disconnect();
    }
}
