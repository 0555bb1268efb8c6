package mqgate.security;

import static java.nio.charset.StandardCharsets.UTF_8;
import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.QUEUE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import java.util.zip.Deflater;
import java.util.zip.DeflaterOutputStream;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.InvalidSelectorException;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.ResourceAllocationException;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.util.ByteSequence;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Past each kind of limit the gateway refuses and goes on, in a process that an allocation over the cap would end. */
class MemoryCapTest {
    private static final int MIB = 1024 * 1024;
    private static final int CAP = 128 * MIB;
    private static final String OTHER_QUEUE = "DEV.QUEUE.2";
    private static final String TOML = Clients.user("alice", "");
    private static final String MQSC = AUTHINFO + "CHCKCLNT(OPTIONAL)";
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final List<AutoCloseable> opened = new ArrayList<>();
    private Gateway gateway;
    private Session mq;
    private Session openWire;

    @BeforeEach
    void start() throws Exception {
        gateway = Gateway.start(TOML, MQSC);
        gateway.restartUnder(List.of("prlimit", "--data=" + CAP, "--core=0"));
        mq = session(gateway.connect());
        openWire = session(activeMq("").createConnection());
    }

    @AfterEach
    void goesOnServing() throws Exception {
        try (Gateway stopping = gateway) {
            assertTrue(stopping.process().isAlive(), stopping::log);
            Jms.send(openWire, OTHER_QUEUE, "unharmed");
            assertEquals(List.of("unharmed"), Jms.texts(Jms.drain(mq, OTHER_QUEUE)));
        } finally {
            opened.forEach(Jms::abandon);
        }
    }

    @Test
    void size() throws Exception {
        assertEquals(CMQC.MQRC_DATA_LENGTH_ERROR, reason(() -> Jms.send(mq, QUEUE, zeros(mq, 5 * MIB))));
        Session unbounded = session(activeMq("&wireFormat.maxFrameSizeEnabled=false").createConnection());
        assertRefused("MAXMSGL", () -> Jms.send(unbounded, QUEUE, zeros(unbounded, CAP)));
        assertContains("\"reason\":2031", post("/api/v1/put", " ".repeat(CAP)));
    }

    @Test
    void lengthsThatAreOnlyClaimed() throws Exception {
        String head = "POST /api/v1/put HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                + "Expect: 100-continue\r\nContent-Length: " + 8 * MIB + "\r\n\r\n";
        for (int count = 0; count < 32; count++) {
            Socket socket = dial(gateway.httpPort());
            socket.getOutputStream().write(head.getBytes(UTF_8));
            assertEquals("HTTP/1.1 100", new String(socket.getInputStream().readNBytes(12), UTF_8));
        }
        dial(gateway.openWirePort()).getOutputStream().write(ByteBuffer.allocate(4).putInt(CAP).array());
        gateway.awaitLog("claims " + CAP + " bytes");
    }

    @Test
    void decompression() throws Exception {
        ByteArrayOutputStream deflated = new ByteArrayOutputStream();
        try (OutputStream plain = new DeflaterOutputStream(deflated, new Deflater(Deflater.BEST_SPEED))) {
            plain.write(new byte[CAP]);
        }
        ActiveMQMessage bomb = (ActiveMQMessage) openWire.createObjectMessage();
        bomb.setContent(new ByteSequence(deflated.toByteArray()));
        bomb.setCompressed(true);
        assertRefused("inflates to over the 4194304 bytes", () -> Jms.send(openWire, QUEUE, bomb));

        Session compressing = session(activeMq("&jms.useCompression=true").createConnection());
        assertRefused("inflates", () -> Jms.send(compressing, QUEUE, "x".repeat(5 * MIB)));
        assertRefused("inflates", () -> Jms.send(compressing, QUEUE, zeros(compressing, 5 * MIB)));

        // Together they would be one page by their compressed size, and over the cap by their true one.
        Message allowed = zeros(compressing, 3 * MIB);
        for (int count = 0; count < 48; count++) {
            Jms.send(compressing, QUEUE, allowed);
        }
        assertEquals(2, browse().split("\"body_type\"").length, "one message");
        assertEquals(3 * MIB, Jms.receive(mq, QUEUE).getBody(byte[].class).length);
    }

    @Test
    void nesting() throws Exception {
        Object nested = "core";
        for (int depth = 0; depth < 200; depth++) {
            nested = List.of(nested);
        }
        Message withProperty = openWire.createMessage();
        withProperty.setObjectProperty("deep", nested);
        assertRefused("nests deeper than 32", () -> Jms.send(openWire, QUEUE, withProperty));
        MapMessage map = openWire.createMapMessage();
        map.setObject("deep", nested);
        Jms.send(openWire, QUEUE, map);
        assertContains("nests deeper than 32", browse());
        assertTrue(Jms.receive(mq, QUEUE) instanceof BytesMessage);

        assertUnconvertible("nest more than 32 deep", "<usr>" + "<a>".repeat(MIB));
        assertContains("recursion limit", post("/api/v1/stubs", "{\"a\":" + "[".repeat(60_000)));
    }

    @Test
    void inputThatGrowsWhenItIsParsed() throws Exception {
        assertUnconvertible("over 65536 elements", "<usr><BEA_UnitOfOrder/>" + "<a/>".repeat(1_000_000) + "</usr>");
        String group = "g".repeat(100_000);
        assertUnconvertible("over 512 bytes", "<usr><" + group + ">" + "<a/>".repeat(9000) + "</" + group + "></usr>");
        assertContains("over 65536 values", post("/api/v1/stubs", "{\"a\":[" + "{\"a\":0},".repeat(500_000) + "0]}"));

        // Each byte is a null.
        ActiveMQMessage nulls = (ActiveMQMessage) openWire.createStreamMessage();
        nulls.setContent(new ByteSequence(new byte[70_000]));
        for (int count = 0; count < 15; count++) {
            Jms.send(openWire, QUEUE, nulls);
        }
        assertEquals(2, browse().split("\"body_type\"").length, "one message");
    }

    @Test
    void selectorDepth() throws Exception {
        String deep = "(".repeat(10_000) + "a = 1" + ")".repeat(10_000);
        assertEquals(CMQC.MQRC_SELECTOR_SYNTAX_ERROR, reason(() -> mq.createConsumer(mq.createQueue(QUEUE), deep)));
        // ActiveMQ's client parses it first, and its own stack is the limit there.
        String negated = "NOT ".repeat(65) + "a = 1";
        assertContains("nested more than 64 deep", assertThrows(InvalidSelectorException.class,
                () -> openWire.createConsumer(openWire.createQueue(QUEUE), negated)).getMessage());
    }

    @Test
    void connections() throws Exception {
        gateway.reload("budgets.connections = 200\n" + TOML, MQSC + "\nDEFINE CHANNEL(OTHER) CHLTYPE(SVRCONN)");
        byte[] greeting = HexFormat.of().parseHex("0000000e014163746976654d510000000c00");
        for (int count = 0; count < 200; count++) {
            Socket socket = dial(gateway.openWirePort());
            socket.getOutputStream().write(greeting);
            assertEquals(0, socket.getInputStream().read(), "the start of the greeting");
        }
        assertEquals(CMQC.MQRC_CHANNEL_NOT_AVAILABLE, reason(() -> gateway.queueManager("OTHER")));
        assertThrows(ResourceAllocationException.class, () -> session(activeMq("").createConnection()));
    }

    /** Each hash takes 19 MiB, so these could not all be computed at once. */
    @Test
    void failedLogins() throws Exception {
        List<Future<?>> attempts = new ArrayList<>();
        for (int count = 0; count < 12; count++) {
            attempts.add(Threads.inBackground(() -> {
                try (Connection wrong = activeMq("").createConnection("alice", "wrong")) {
                    return assertThrows(JMSSecurityException.class, wrong::start);
                }
            }));
        }
        attempts.forEach(Await::result);
        Clients.assertNotAuthorized(gateway, () -> gateway.connectionFactory().createConnection("eve", "wrong"), "eve");
        assertEquals(List.of(), gateway.logLines("cannot be checked"));
        assertEquals("alice", Clients.effectiveUser(gateway.connectionFactory().createConnection("alice", PASSWORD)));
    }

    /** IBM's client passes on a folder that it is given as data. */
    private void assertUnconvertible(String words, String folder) throws Exception {
        byte[] text = (folder + " ".repeat(-folder.length() & 3)).getBytes(UTF_8);
        MQMessage message = new MQMessage();
        message.format = CMQC.MQFMT_RF_HEADER_2;
        message.write(ByteBuffer.allocate(40 + text.length).put("RFH ".getBytes(UTF_8)).putInt(2)
                .putInt(40 + text.length).putInt(CMQC.MQENC_NATIVE).putInt(1208).put(CMQC.MQFMT_NONE.getBytes(UTF_8))
                .putInt(0).putInt(1208).putInt(text.length).put(text).array());
        MQQueueManager manager = gateway.queueManager();
        manager.put(QUEUE, message);
        manager.disconnect();
        assertContains(words, post("/api/v1/get", "{\"queue\":\"" + QUEUE + "\"}"));
    }

    private ActiveMQConnectionFactory activeMq(String options) {
        return new ActiveMQConnectionFactory(
                "tcp://" + Ports.HOST + ":" + gateway.openWirePort() + "?jms.alwaysSyncSend=true" + options);
    }

    private Session session(Connection connection) throws JMSException {
        opened.add(connection);
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    private Socket dial(int port) throws IOException {
        Socket socket = new Socket(Ports.HOST, port);
        opened.add(socket);
        socket.setSoTimeout((int) Await.DEADLINE.toMillis());
        return socket;
    }

    private String browse() throws Exception {
        return post("/api/v1/browse", "{\"queue\":\"" + QUEUE + "\"}");
    }

    private String post(String path, String json) throws Exception {
        URI uri = URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + path);
        HttpRequest request = HttpRequest.newBuilder(uri).header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json)).build();
        return HTTP.send(request, HttpResponse.BodyHandlers.ofString()).body();
    }

    private static BytesMessage zeros(Session session, int count) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(new byte[count]);
        return message;
    }

    private static int reason(Executable call) {
        return Jms.reason(assertThrows(Exception.class, call));
    }

    private static void assertRefused(String words, Executable call) {
        assertContains(words, assertThrows(JMSException.class, call).getMessage());
    }

    private static void assertContains(String words, String text) {
        assertTrue(text.contains(words), () -> text.substring(0, Math.min(text.length(), 500)));
    }
}
