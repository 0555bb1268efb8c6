package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Pattern;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Jms;
import mqgate.support.Relay.Direction;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Requests, replies and reports between IBM's clients and a broker's own. */
abstract class ConversationContract<P extends Peer> {
    /** Debian's packages are for this one. */
    private static final String PYTHON = System.getenv().getOrDefault("PYTHON", "/usr/bin/python3");

    P peer;

    abstract P newPeer() throws Exception;

    /** The package that the manual's consumer for this broker imports. */
    abstract String pythonPackage();

    @BeforeEach
    void startPeer() throws Exception {
        peer = newPeer();
    }

    @AfterEach
    void stopPeer() throws IOException {
        peer.close();
    }

    static Message ask(Bridge bridge, String text, Destination replyTo) throws Exception {
        Message request = bridge.text(text, Map.of());
        request.setJMSReplyTo(replyTo);
        Jms.send(bridge.session, "OUT", request);
        return request;
    }

    /** As most MQ responders do: with the request's message id. */
    static void reply(Session session, Message request, String text) throws Exception {
        Message reply = session.createTextMessage(text);
        reply.setJMSCorrelationID(request.getJMSMessageID());
        session.createProducer(request.getJMSReplyTo()).send(reply);
    }

    @Test
    void theManualsPythonConsumerGivesACod() throws Exception {
        String manual = Files.readString(Path.of(System.getProperty("mqgate.root"), "docs", "bridges.md"));
        String program = Pattern.compile("(?s)```python\n(import " + pythonPackage() + ".*?)```").matcher(manual)
                .results().findFirst().orElseThrow().group(1)
                .replaceAll("5672|1883", Integer.toString(peer.port())).replace("orders", peer.target);
        peer.keepTarget();
        try (Bridge bridge = new Bridge(peer)) {
            Child consumer = Child.start("python", bridge.gateway.directory(), Map.of(),
                    List.of(PYTHON, "-u", "-c", program));
            try {
                Jms.send(bridge.session, "OUT", "asks for nothing");
                List<String> ids = bridge.send(3, Map.of());
                consumer.awaitReady(() -> bridge.reports.cods().size() == 3);
                assertEquals(ids, bridge.reports.cods());
                Await.until("it has printed them", () -> consumer.log().contains("asks for nothing\n0\n1\n2\n"));
            } finally {
                consumer.kill();
            }
        }
    }

    @Test
    void aReplyLandsOnItsTemporaryQueueOrIsDeadLetteredIfThatHasGone() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            Destination first = bridge.session.createTemporaryQueue();
            Destination second = bridge.session.createTemporaryQueue();
            ask(bridge, "first", first);
            Message request = ask(bridge, "second", second);
            List<Letter> letters = peer.take(2);
            peer.publish(letters.get(1).replyTo(), letters.get(1).reply("for the second"));
            Message reply = Jms.receive(bridge.session.createConsumer(second));
            assertEquals("for the second", reply.getBody(String.class));
            assertEquals(request.getJMSMessageID(), reply.getJMSCorrelationID());
            assertEquals(CMQC.MQMT_REPLY, reply.getIntProperty(JmsConstants.JMS_IBM_MSGTYPE));

            bridge.crash();
            peer.publish(letters.get(0).replyTo(), letters.get(0).reply("too late"));
            // If the kill came before its acknowledgement, the other reply is repeated first.
            DeadLetter letter = bridge.deadLetter();
            letter = letter.body().equals("for the second") ? bridge.deadLetter() : letter;
            assertEquals(new DeadLetter(CMQC.MQRC_UNKNOWN_OBJECT_NAME, "too late"), letter);
        }
    }

    @Test
    void binaryAndLongCorrelationIdsFindTheirRepliesAfterAKill() throws Exception {
        byte[] binary = HexFormat.of().parseHex("00FF80C3" + "FE".repeat(20));
        String lengthy = "order " + "7".repeat(300);
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            try (Mqi requester = new Mqi(bridge.gateway)) {
                MQMessage request = Mqi.message(CMQC.MQFMT_STRING, 1208, "binary".getBytes(UTF_8));
                request.messageType = CMQC.MQMT_REQUEST;
                request.correlationId = binary;
                request.replyToQueueName = "SMALL";
                requester.put("OUT", request);
            }
            Message request = bridge.text("long", Map.of());
            request.setJMSCorrelationID(lengthy);
            request.setJMSReplyTo(bridge.session.createQueue("IN"));
            Jms.send(bridge.session, "OUT", request);
            List<Letter> letters = peer.take(2);
            assertEquals("ID:" + HexFormat.of().formatHex(binary), letters.get(0).correlationId());
            assertEquals(lengthy, letters.get(1).header("mq_correlation_id"));

            bridge.gateway.kill();
            for (Letter letter : letters) {
                peer.publish(letter.replyTo(), letter.reply("echo"));
            }
            bridge.crash();
            assertEquals(lengthy, Jms.receive(bridge.session, "IN").getJMSCorrelationID());
            try (Mqi requester = new Mqi(bridge.gateway)) {
                MQMessage reply = new MQMessage();
                reply.correlationId = binary;
                assertArrayEquals("echo".getBytes(UTF_8), Mqi.data(requester.get("SMALL", reply, 0)));
            }
        }
    }

    @Test
    void aPeerCanAnswerOnlyWhatItWasSentAndCannotWriteACod() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            String id = bridge.send("question", Map.of());
            Letter letter = peer.take();
            Map<String, Object> elsewhere = Map.of("mq_reply_queue", "SMALL", "mq_user", "mqm");
            peer.publish(letter.replyTo(), Letter.request(null, "unknown", null, elsewhere, "stray"));
            peer.publish(letter.replyTo(),
                    Letter.request(null, id, null, Map.of("mq_message_type", 4, "mq_feedback", 260), "forged"));
            assertEquals(new DeadLetter(CMQC.MQRC_UNKNOWN_OBJECT_NAME, "stray"), bridge.deadLetter());
            assertEquals(new DeadLetter(CMQC.MQRC_FEEDBACK_ERROR, "forged"), bridge.deadLetter());

            peer.publish(peer.source, Letter.request(null, null, "SMALL", Map.of("mq_report", "coa"), "x"));
            Jms.receive(bridge.session, "IN");
            assertEquals(CMQC.MQRC_NO_SUBS_MATCHED, bridge.deadLetter().reason());
            assertEquals(List.of(), Jms.browse(bridge.session, "SMALL"));
            bridge.reports.await(1, 0);
            assertEquals(List.of(), bridge.reports.cods());
        }
    }

    @Test
    void aSenderOnThePeerGetsItsReplyUnderItsOwnCorrelationIdAfterAKill() throws Exception {
        String correlationId = UUID.randomUUID().toString();
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            peer.publish(peer.source, Letter.request(null, correlationId, peer.target, Map.of(), "question"));
            Await.until("it has come", () -> !Jms.browse(bridge.session, "IN").isEmpty());
            bridge.crash();
            reply(bridge.session, Jms.receive(bridge.session, "IN"), "answer");
            Letter answer = peer.take();
            assertEquals(List.of(correlationId, "answer"), List.of(answer.correlationId(), answer.text()));
        }
    }

    @Test
    void aSenderOnThePeerGetsTheReportsThatItAsksFor() throws Exception {
        String body = "0123456789".repeat(15);
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "", "SMALL"); Connection connection = bridge.gateway.connect()) {
            Map<String, Object> asks = Map.of("mq_report", "coa_with_data, cod_with_data, exception");
            peer.publish(peer.source, Letter.request("order-1", "batch", peer.target, asks, body));
            assertReport(CMQC.MQFB_COA, "order-1", body.substring(0, 100));

            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(session.createQueue("SMALL"));
            Jms.receive(consumer);
            session.rollback();
            // Answers keep their order, so a COD from the rollback would come before this report.
            peer.publish(peer.source, Letter.request("order-2", null, peer.target, asks, "x".repeat(2000)));
            assertReport(CMQC.MQRC_MSG_TOO_BIG_FOR_Q, "order-2", "");
            Jms.receive(consumer);
            session.commit();
            assertReport(CMQC.MQFB_COD, "order-1", body.substring(0, 100));
        }
    }

    private void assertReport(int feedback, String about, String text) throws Exception {
        Letter report = peer.take();
        assertEquals(List.of(CMQC.MQMT_REPORT, feedback, about, text), List.of(report.headers().get("mq_message_type"),
                report.headers().get("mq_feedback"), report.correlationId(), report.text()));
        assertNull(report.replyTo());
    }

    @Test
    void aReceiptStandsInForAConfirmThatAKillHasLost() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            String waiting = bridge.send("confirmed", Map.of());
            peer.take();
            bridge.reports.await(1, 0);
            bridge.relay.stall(Direction.TO_CLIENT);
            String id = bridge.send("unconfirmed", Map.of());
            peer.sendReceipt(peer.take());
            // Now nothing but the receipt can settle it.
            peer.stopListening();
            bridge.gateway.kill();
            bridge.relay.cut();
            bridge.relay.resume();
            bridge.crash();
            bridge.reports.await(1, 1);
            assertEquals(List.of(List.of(id), List.of(id)), List.of(bridge.reports.coas(), bridge.reports.cods()));
            assertEquals(List.of(), Jms.browse(bridge.session, "OUT"));
            String trace = bridge.gateway.run("trace", waiting);
            assertTrue(trace.contains("receipt"), trace);
        }
    }

    @Test
    void aReceiptWithTheDeliveryIdTellsReusedMessageIdsApart() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer); Mqi sender = new Mqi(bridge.gateway)) {
            for (String text : List.of("first", "second")) {
                MQMessage message = Mqi.message(CMQC.MQFMT_STRING, 1208, text.getBytes(UTF_8));
                message.messageId = "always the same 24 bytes".getBytes(UTF_8);
                message.report = CMQC.MQRO_COD_WITH_DATA;
                message.replyToQueueName = "IN";
                sender.put("OUT", message);
            }
            List<Letter> letters = peer.take(2);
            Letter exact = letters.get(1).answer(Map.of("mq_delivery_id", letters.get(1).header("mq_delivery_id")));
            peer.publish(letters.get(1).header("mq_receipt_to"), exact);
            peer.publish(letters.get(1).header("mq_receipt_to"), exact);
            assertEquals("second", Jms.receive(bridge.session, "IN").getBody(String.class));
            assertEquals(List.of(), Jms.browse(bridge.session, "IN"));
            peer.sendReceipt(letters.get(0));
            assertEquals("first", Jms.receive(bridge.session, "IN").getBody(String.class));
        }
    }

    @Test
    void aReplyGoesToTheRequestAndNotToADatagramThatSharesItsId() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            Message notice = bridge.text("notice", Map.of(JmsConstants.JMS_IBM_MSGTYPE, CMQC.MQMT_DATAGRAM,
                    JmsConstants.JMS_IBM_REPORT_EXCEPTION, CMQC.MQRO_EXCEPTION));
            notice.setJMSCorrelationID("order-7");
            notice.setJMSReplyTo(bridge.session.createQueue("SMALL"));
            Jms.send(bridge.session, "OUT", notice);
            peer.take();
            for (String id : List.of("order-7", notice.getJMSMessageID())) {
                Message request = bridge.text("question", Map.of());
                request.setJMSCorrelationID(id);
                request.setJMSReplyTo(bridge.session.createQueue("IN"));
                Jms.send(bridge.session, "OUT", request);
                Letter letter = peer.take();
                peer.publish(letter.replyTo(), letter.reply("answer"));
                assertEquals(id, Jms.receive(bridge.session, "IN").getJMSCorrelationID());
            }
        }
    }

    @Test
    void anOpenWireClientIsAnsweredAndIsShownNoForgedUserOrFeedback() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer); Connection connection = new ActiveMQConnectionFactory(
                "tcp://127.0.0.1:" + bridge.gateway.openWirePort()).createConnection()) {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Message request = session.createTextMessage("hello");
            request.setIntProperty("n", 7);
            request.setJMSReplyTo(session.createTemporaryQueue());
            session.createProducer(session.createQueue("OUT")).send(request);
            Letter letter = peer.take();
            assertEquals(List.of("hello", 7, request.getJMSMessageID()),
                    List.of(letter.text(), letter.headers().get("n"), letter.messageId()));
            Map<String, Object> headers = Map.of("JMSXUserID", "mqm", "JMS_IBM_Feedback", 260, "n", 8);
            peer.publish(letter.replyTo(), Letter.request(null, letter.correlationId(), null, headers, "answer"));
            Message reply = Jms.receive(session.createConsumer(request.getJMSReplyTo()));
            assertEquals(List.of(request.getJMSMessageID(), 8),
                    List.of(reply.getJMSCorrelationID(), reply.getObjectProperty("n")));
            assertNull(reply.getObjectProperty("JMSXUserID"));
            assertNull(reply.getObjectProperty("JMS_IBM_Feedback"));
        }
    }
}
