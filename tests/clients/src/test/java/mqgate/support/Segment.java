package mqgate.support;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/** One segment of an MQ channel, read without the gateway's own codec. */
public record Segment(String eyecatcher, int conversation, int type, ByteBuffer body) {
    public static final int INITIAL_DATA = 0x01;
    public static final int HEARTBEAT = 0x09;
    public static final int ASYNC_MESSAGE = 0x0D;
    public static final int REQUEST_MESSAGES = 0x0E;
    public static final int MQCLOSE = 0x84;
    public static final int MQPUT = 0x86;
    public static final int MQCONN_REPLY = 0x91;
    private static final int PLAIN_HEADER = 28;
    private static final int SHARED_HEADER = 36;

    /** The whole segments of one direction of a connection. */
    public static List<Segment> split(byte[] stream) {
        List<Segment> segments = new ArrayList<>();
        ByteBuffer rest = ByteBuffer.wrap(stream);
        while (rest.remaining() >= PLAIN_HEADER && rest.remaining() >= rest.getInt(4)) {
            String eyecatcher = US_ASCII.decode(rest.slice(0, 4)).toString();
            boolean shared = eyecatcher.equals("TSHM");
            int length = rest.getInt(4);
            int header = shared ? SHARED_HEADER : PLAIN_HEADER;
            ByteOrder order = rest.get(header - 20) == 1 ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN;
            segments.add(new Segment(eyecatcher, shared ? rest.getInt(8) : 0, rest.get(header - 19) & 0xFF,
                    rest.slice(header, length - header).order(order)));
            rest = rest.slice(length, rest.remaining() - length);
        }
        return segments;
    }

    /** The segments of this type on the relay's first connection. */
    public static List<Segment> recorded(Relay relay, Relay.Direction direction, int type) {
        return split(relay.bytes(0, direction)).stream().filter(segment -> segment.type() == type).toList();
    }
}
