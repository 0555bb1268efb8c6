package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQQueueManager;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.JMSException;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A peer that breaks the protocol loses its own connection, and costs the others nothing. */
class BadPeersTest extends WithGateway {
    private static final int MEBIBYTE = 1024 * 1024;
    /** The channel's limit is 4 MiB, and a growing buffer may for a moment exist twice. */
    private static final int GROWTH_MAX = 12 * MEBIBYTE;
    private static final int ENDLESS = 128 * MEBIBYTE;
    private static final int SEGMENT_SIZE = 32_000;
    private static final int FIRST = 0x10;
    private static final int MIDDLE = 0x00;
    private static final int WHOLE = 0x30;

    private long peakBefore;

    @BeforeEach
    void noteMemory() throws Exception {
        assertOthersAreServed();
        peakBefore = gateway.memory("VmHWM");
    }

    @Test
    void garbageClosesItsConnection() throws Exception {
        for (byte[] garbage : List.of(randomBytes(4096), new byte[64],
                "GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n".getBytes(UTF_8))) {
            try (Socket fresh = dial(); Socket connected = dialAndConnect()) {
                for (Socket peer : List.of(fresh, connected)) {
                    peer.getOutputStream().write(garbage);
                    assertDroppedAlone(peer);
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 35, 100 * MEBIBYTE, Integer.MAX_VALUE, -1})
    void anImpossibleLengthClosesItsConnectionBeforeAnyData(int length) throws Exception {
        try (Socket peer = dialAndConnect()) {
            peer.getOutputStream().write(putHeader(length, WHOLE));
            assertDroppedAlone(peer);
        }
    }

    @Test
    void aCallThatNeverEndsClosesItsConnection() throws Exception {
        try (Socket peer = dialAndConnect()) {
            OutputStream output = peer.getOutputStream();
            AtomicInteger written = new AtomicInteger();
            assertThrows(SocketException.class, () -> {
                for (int flags = FIRST; written.get() < ENDLESS; flags = MIDDLE) {
                    output.write(Arrays.copyOf(putHeader(SEGMENT_SIZE, flags), SEGMENT_SIZE));
                    written.addAndGet(SEGMENT_SIZE);
                }
            });
            assertTrue(written.get() > 4 * MEBIBYTE, "refused below the limit, after " + written);
            assertDroppedAlone(peer);
        }
    }

    @Test
    void aStalledHandshakeClosesItsConnection() throws Exception {
        byte[] opening = recordOpening();
        int firstSegment = ByteBuffer.wrap(opening).getInt(4);
        try (Socket mute = dial(); Socket midSegment = dial(); Socket midExchange = dial()) {
            midSegment.getOutputStream().write(opening, 0, firstSegment / 2);
            midExchange.getOutputStream().write(opening, 0, firstSegment);
            assertOthersAreServed();
            for (Socket peer : List.of(mute, midSegment, midExchange)) {
                assertDroppedAlone(peer);
            }
        }
    }

    private Socket dial() throws IOException {
        Socket peer = new Socket(Ports.HOST, gateway.port());
        peer.setSoTimeout((int) Await.DEADLINE.toMillis());
        return peer;
    }

    private Socket dialAndConnect() throws Exception {
        byte[] opening = recordOpening();
        Socket peer = dial();
        peer.getOutputStream().write(opening);
        ByteArrayOutputStream answers = new ByteArrayOutputStream();
        while (Segment.split(answers.toByteArray()).stream().noneMatch(each -> each.type() == Segment.MQCONN_REPLY)) {
            int next = peer.getInputStream().read();
            assertTrue(next >= 0, "the gateway refused a replayed opening");
            answers.write(next);
        }
        return peer;
    }

    /** What IBM's client sends to connect. */
    private byte[] recordOpening() throws Exception {
        try (Relay relay = Relay.to(gateway.port())) {
            MQQueueManager manager = relay.queueManager();
            byte[] opening = relay.bytes(0, Direction.TO_SERVER);
            manager.disconnect();
            return opening;
        }
    }

    /** The header of an MQPUT segment on the first conversation. */
    private static byte[] putHeader(int length, int flags) {
        return ByteBuffer.allocate(36).put("TSHM".getBytes(UTF_8)).putInt(length).putInt(1).putInt(0)
                .put((byte) 1).put((byte) Segment.MQPUT).put((byte) flags).put((byte) 0).putLong(0)
                .putInt(0x111).putShort((short) 819).array();
    }

    private void assertDroppedAlone(Socket peer) throws Exception {
        try {
            peer.getInputStream().transferTo(OutputStream.nullOutputStream());
        } catch (SocketException reset) {
            // Closing with unread input resets the connection. A timeout is another exception, and fails the test.
        }
        gateway.awaitLog("WARN", Ports.HOST + ":" + peer.getLocalPort());
        assertOthersAreServed();
        long growth = gateway.memory("VmHWM") - peakBefore;
        assertTrue(growth < GROWTH_MAX, "the peak of memory grew by " + growth + " bytes");
    }

    private void assertOthersAreServed() throws JMSException {
        Jms.send(session, QUEUE, "unharmed");
        assertEquals(List.of("unharmed"), drain(QUEUE));
    }
}
