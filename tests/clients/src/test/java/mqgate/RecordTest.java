package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Queue;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One client runs twice: through the recorder against a service, then against the recording alone. */
class RecordTest {
    private static final String PASSWORD = "swordfish";
    private static final String LONG_TEXT = "é \"\\\n".repeat(20_000);
    private static final String OBJECTS = """
            DEFINE QLOCAL('Quotes.in')
            DEFINE QLOCAL(QUOTES.OUT)
            DEFINE CHANNEL(SHOP.SVRCONN) CHLTYPE(SVRCONN)
            DEFINE CHANNEL(PLAIN) CHLTYPE(SVRCONN) SHARECNV(0)
            """;

    @TempDir
    Path directory;

    @Test
    void aFreshGatewayReplaysTheExchangeToTheSameClient() throws Exception {
        int port = Ports.free();
        String address = Ports.HOST + ":" + port;
        List<String> live;
        try (Gateway gateway = Gateway.start("", OBJECTS); Connection service = gateway.connect()) {
            serve(service.createSession());
            Child recorder = start("recording;", "record", "quotes.scenario", "--listen", address,
                    "--to", Ports.HOST + ":" + gateway.port());
            try {
                live = client(() -> port);
            } finally {
                assertEquals(0, recorder.terminate());
            }
        }
        assertEquals(List.of("1: price 1", "2: price 2", "3: stock 3", "4: " + LONG_TEXT + " 4", "5: 00ff05", "mqi 6"),
                live);
        String scenario = Files.readString(directory.resolve("quotes.scenario"));
        for (String unwanted : List.of(PASSWORD, "ID:", "414d5120", "AMQ.", "own-")) {
            assertFalse(scenario.contains(unwanted), unwanted);
        }

        Child.run(directory, List.of(Gateway.binary().toString(), "test", "quotes.scenario"));

        Child replay = start("INFO ready", "serve", "--scenario", "quotes.scenario", "--listen-mq", address,
                "--listen-http", Ports.HOST + ":0", "--listen-openwire", Ports.HOST + ":0");
        try {
            assertEquals(live, client(() -> port));
        } finally {
            replay.terminate();
        }
    }

    private Child start(String readyText, String... arguments) {
        List<String> command = new ArrayList<>(List.of(Gateway.binary().toString()));
        command.addAll(List.of(arguments));
        Child child = Child.start("mqgate " + arguments[0], directory, Map.of(), command);
        child.awaitReady(() -> child.log().contains(readyText));
        return child;
    }

    /** Numbers its answers, so that equal requests get different ones. */
    private static void serve(Session session) throws JMSException {
        AtomicInteger count = new AtomicInteger();
        session.createConsumer(session.createQueue("Quotes.in")).setMessageListener(request -> {
            try {
                int number = count.incrementAndGet();
                Message reply;
                if (request instanceof BytesMessage) {
                    BytesMessage bytes = session.createBytesMessage();
                    bytes.writeBytes(new byte[] {0, -1, (byte) number});
                    reply = bytes;
                } else {
                    reply = session.createTextMessage(request.getBody(String.class) + " " + number);
                }
                reply.setIntProperty("number", number);
                reply.setJMSCorrelationID(
                        Objects.requireNonNullElse(request.getJMSCorrelationID(), request.getJMSMessageID()));
                session.createProducer(request.getJMSReplyTo()).send(reply);
            } catch (JMSException cause) {
                throw new AssertionError(cause);
            }
        });
    }

    /** Each reply is found by an id that is new in each run. */
    private static List<String> client(Endpoint manager) throws Exception {
        List<String> answers = new ArrayList<>();
        MQConnectionFactory factory = manager.connectionFactory();
        factory.setChannel("SHOP.SVRCONN");
        try (Connection connection = factory.createConnection("app", PASSWORD)) {
            connection.start();
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            Queue temporary = session.createTemporaryQueue();
            Queue fixed = session.createQueue("QUOTES.OUT");
            answers.add(ask(session, session.createTextMessage("price"), temporary));
            answers.add(ask(session, session.createTextMessage("price"), fixed));
            Message withOwnId = session.createTextMessage("stock");
            withOwnId.setJMSCorrelationID("own-" + UUID.randomUUID());
            answers.add(ask(session, withOwnId, fixed));
            answers.add(ask(session, session.createTextMessage(LONG_TEXT), temporary));
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(new byte[] {-128, 0});
            answers.add(ask(session, bytes, temporary));
        }
        answers.add(askByMqi(manager.queueManager("PLAIN")));
        return answers;
    }

    private static String ask(Session session, Message request, Queue replies) throws JMSException {
        request.setJMSReplyTo(replies);
        Jms.send(session, "Quotes.in", request);
        session.commit();
        String id = Objects.requireNonNullElse(request.getJMSCorrelationID(), request.getJMSMessageID());
        try (var consumer = session.createConsumer(replies, "JMSCorrelationID = '" + id + "'")) {
            Message reply = Jms.receive(consumer);
            session.commit();
            return (Integer) reply.getObjectProperty("number") + ": " + (reply instanceof BytesMessage
                    ? HexFormat.of().formatHex(reply.getBody(byte[].class)) : reply.getBody(String.class));
        }
    }

    private static String askByMqi(MQQueueManager manager) throws Exception {
        try {
            MQMessage request = new MQMessage();
            request.format = CMQC.MQFMT_STRING;
            request.replyToQueueName = "QUOTES.OUT";
            request.writeString("mqi");
            manager.put("Quotes.in", request);
            MQQueue replies = manager.accessQueue("QUOTES.OUT", CMQC.MQOO_INPUT_SHARED);
            MQMessage reply = new MQMessage();
            reply.correlationId = request.messageId;
            MQGetMessageOptions options = new MQGetMessageOptions();
            options.options = CMQC.MQGMO_WAIT | CMQC.MQGMO_NO_PROPERTIES;
            options.waitInterval = (int) Await.DEADLINE.toMillis();
            replies.get(reply, options);
            return reply.readStringOfByteLength(reply.getDataLength());
        } finally {
            manager.disconnect();
        }
    }
}
