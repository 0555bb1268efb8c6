package mqgate.support;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Wireshark's view of a relay's recording. The capture file is written here, so no capture rights are needed. */
public final class Tshark {
    /** A display filter for what the server sent. */
    public static final String FROM_SERVER = "tcp.srcport == 1414";
    private static final int SERVER_PORT = 1414;
    private static final int FIRST_CLIENT_PORT = 50_000;
    private static final int LINK_RAW_IP = 101;
    private static final int LOOPBACK = 0x7F00_0001;
    private static final int FILE_HEADER = 24;
    private static final int RECORD_HEADER = 16;
    private static final int IP_AND_TCP_HEADERS = 40;

    private final Path capture;

    public Tshark(Path directory, List<Relay.Chunk> recording) throws IOException {
        capture = Files.write(directory.resolve("recording.pcap"), pcap(recording));
    }

    public Path capture() {
        return capture;
    }

    /** Every value of the field in the packets that pass the filter. */
    public List<String> values(String filter, String field) {
        String output = Child.run(capture.getParent(), List.of("tshark", "-n", "-r", capture.toString(),
                "-Y", filter, "-T", "fields", "-e", "frame.protocols", "-e", field));
        List<String> values = new ArrayList<>();
        // Each packet's line begins with its link layer, which sets it apart from tshark's own remarks.
        output.lines().filter(line -> line.startsWith("raw:"))
                .forEach(line -> values.addAll(List.of(line.substring(line.indexOf('\t') + 1).split(","))));
        values.removeIf(String::isEmpty);
        return values;
    }

    private static byte[] pcap(List<Relay.Chunk> recording) {
        ByteBuffer file = ByteBuffer.allocate(FILE_HEADER
                + recording.stream().mapToInt(each -> RECORD_HEADER + IP_AND_TCP_HEADERS + each.bytes().length).sum());
        file.putInt(0xA1B2_C3D4).putShort((short) 2).putShort((short) 4).putLong(0).putInt(0xFFFF).putInt(LINK_RAW_IP);
        Map<List<Integer>, Integer> sent = new HashMap<>();
        int second = 0;
        for (Relay.Chunk chunk : recording) {
            int client = FIRST_CLIENT_PORT + chunk.connection();
            boolean toServer = chunk.direction() == Relay.Direction.TO_SERVER;
            int from = toServer ? client : SERVER_PORT;
            int to = toServer ? SERVER_PORT : client;
            int length = IP_AND_TCP_HEADERS + chunk.bytes().length;
            file.putInt(second++).putInt(0).putInt(length).putInt(length);
            // IPv4, unfragmented, carrying TCP. Checksums stay zero, since tshark does not check them.
            file.putShort((short) 0x4500).putShort((short) length).putInt(0x4000).putInt(0x4006_0000);
            file.putInt(LOOPBACK).putInt(LOOPBACK);
            // TCP with ACK and PSH.
            file.putShort((short) from).putShort((short) to);
            file.putInt(sent.getOrDefault(List.of(from, to), 1)).putInt(sent.getOrDefault(List.of(to, from), 1));
            file.putShort((short) 0x5018).putShort((short) 0xFFFF).putInt(0).put(chunk.bytes());
            sent.put(List.of(from, to), sent.getOrDefault(List.of(from, to), 1) + chunk.bytes().length);
        }
        return file.array();
    }
}
