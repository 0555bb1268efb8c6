package mqgate.channels;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Metrics;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Reports;
import mqgate.support.Segment;
import mqgate.support.TraceContext;
import mqgate.support.Tshark;
import org.junit.jupiter.api.Test;

class DeliveryTest extends WithPair {
    @Test
    void aTraceContextCrosses() throws Exception {
        join("", "");
        Jms.send(near.session(), REMOTE, TraceContext.into(near.session().createTextMessage("a")));
        near.session().commit();
        TraceContext.assertIn(Jms.receive(far.session(), ORDERS)::getObjectProperty, "at the far end");
        assertEquals(1, Metrics.of(near.gateway).get("mqgate_channel_running{channel=\"OUT\"}"));
    }

    @Test
    void thePublishedSenderAndReceiverScriptsConnectTwoGateways() throws Exception {
        Path samples = Path.of(System.getProperty("mqgate.root"), "../shared/samples/mqsc").normalize();
        if (!Files.isDirectory(samples)) {
            System.err.println("left out: " + samples + " is absent");
        }
        assumeTrue(Files.isDirectory(samples));
        far.define("", Files.readString(samples.resolve("ansible-receiver.mqsc")));
        near.define("", Files.readString(samples.resolve("ansible-sender.mqsc"))
                .replace("<RCVR.QMGR.IP>(1414)", Ports.HOST + "(" + far.port() + ")"));
        Jms.send(near.session(), "REMOTE.Q", "hello");
        near.session().commit();
        assertEquals("hello", Jms.receive(far.session(), "RCVR.TARGET.Q").getBody(String.class));
    }

    @Test
    void aTransmissionQueueWithAnotherNameNeedsAnAliasAndWorksWithOne() throws Exception {
        String farObjects = "DEFINE QLOCAL(ORDERS)\n" + Node.receiver("OUT", "")
                + Node.sender("BACK", "HOMEWARD", near.port(), "");
        far.define("", farObjects);
        defineNear("", far.port(), "");
        Reports reports = new Reports(near.session(), REPLIES);
        sendTracked(reports, "no way home");
        far.gateway.awaitLog("a report cannot be delivered", "SENDER");
        Jms.receive(far.session(), ORDERS);
        far.session().commit();
        assertEquals(2, far.depth(DEAD));
        assertTrue(far.command(0, "browse", DEAD).contains("2087"));
        JMSException unknown = assertThrows(JMSException.class,
                () -> Jms.send(far.session(), "queue://SENDER/" + REPLIES, "reply"));
        assertEquals(CMQC.MQRC_UNKNOWN_REMOTE_Q_MGR, Jms.reason(unknown));

        far.define("", farObjects + "DEFINE QREMOTE(SENDER) RQMNAME(SENDER) XMITQ(HOMEWARD)");
        String id = sendTracked(reports, "with an alias");
        assertArrive("with an alias");
        reports.await(1, 1);
        assertEquals(List.of(List.of(id), List.of(id)), List.of(reports.coas(), reports.cods()));
    }

    @Test
    void aMessageKeepsItsHeadersPropertiesAndLongBody() throws Exception {
        join("", "");
        Session session = near.session();
        Message sent = session.createTextMessage("é€x".repeat(600_000));
        sent.setJMSCorrelationID("order 17");
        sent.setJMSReplyTo(session.createQueue(REPLIES));
        sent.setLongProperty("amount", 1L << 40);
        sent.setStringProperty("JMSXGroupID", "group");
        try (MessageProducer producer = session.createProducer(session.createQueue(REMOTE))) {
            producer.send(sent, DeliveryMode.NON_PERSISTENT, 7, 0);
        }
        session.commit();

        Message got = Jms.receive(far.session(), ORDERS);
        assertEquals(sent.getBody(String.class), got.getBody(String.class));
        assertEquals(List.of(sent.getJMSMessageID(), "order 17", 7, DeliveryMode.NON_PERSISTENT, 1L << 40, "group"),
                List.of(got.getJMSMessageID(), got.getJMSCorrelationID(), got.getJMSPriority(),
                        got.getJMSDeliveryMode(), got.getObjectProperty("amount"),
                        got.getStringProperty("JMSXGroupID")));
        Jms.send(far.session(), got.getJMSReplyTo().toString(), "reply");
        far.session().commit();
        assertEquals("reply", Jms.receive(session, REPLIES).getBody(String.class));
    }

    @Test
    void anUndeliverableMessageIsDeadLetteredAtTheFarEndWithItsExceptionReport() throws Exception {
        join("", "");
        String id = sendAskingForException("queue://RECEIVER/NO.SUCH.QUEUE", "lost");
        send("next");
        assertArrive("next");
        assertException(id, CMQC.MQRC_UNKNOWN_OBJECT_NAME);
        String letter = far.command(0, "browse", DEAD);
        assertTrue(letter.contains("2085") && letter.contains("NO.SUCH.QUEUE") && letter.contains(id), letter);
        assertEquals(0, near.depth(DEAD));
    }

    @Test
    void aFullQueueIsRetriedAndIsNotFilledByTheBatchItself() throws Exception {
        join("", "MRRTY(99999) MRTMR(10)\nALTER QLOCAL(ORDERS) MAXDEPTH(2)");
        send("1", "2", "3", "4", "5");
        for (int number = 1; number <= 5; number++) {
            assertEquals("" + number, Jms.receive(far.session(), ORDERS).getBody(String.class));
            far.session().commit();
        }
        assertArrive();
        assertEquals(0, far.depth(DEAD));
    }

    @Test
    void aQueueThatStaysFullForAllRetriesMakesADeadLetter() throws Exception {
        join("", "MRRTY(2) MRTMR(10)\nALTER QLOCAL(ORDERS) MAXDEPTH(1)");
        send("fits");
        assertException(sendAskingForException(REMOTE, "does not"), CMQC.MQRC_Q_FULL);
        assertArrive("fits");
        assertEquals(1, far.depth(DEAD));
    }

    @Test
    void aMessageThatCannotBeDeadLetteredStaysWithTheSenderAndHoldsUpOnlyThoseAfterIt() throws Exception {
        for (String lack : List.of("USEDLQ(NO)", "\nALTER QLOCAL(" + DEAD + ") MAXDEPTH(0)")) {
            join("", lack);
            Jms.send(near.session(), REMOTE, "before");
            Jms.send(near.session(), "queue://RECEIVER/LATE", "stuck");
            send("after");
            far.gateway.awaitLog("stays with the sender", "LATE");
            near.awaitStatus("OUT", "neither deliver nor dead-letter");
            assertEquals(List.of(2, 1, 0), List.of(near.depth(TRANSMISSION), far.depth(ORDERS), far.depth(DEAD)));

            defineFar("", lack + "\nDEFINE QLOCAL(LATE)");
            assertArrive("before", "after");
            assertEquals(List.of("stuck"), Jms.texts(Jms.drain(far.session(), "LATE")));
            far.session().commit();
        }
    }

    @Test
    void aMessageOverThePartnersMaximumLengthIsDeadLetteredByTheSender() throws Exception {
        join("", "MAXMSGL(2000)");
        assertException(sendAskingForException(REMOTE, "x".repeat(3000)), CMQC.MQRC_MSG_TOO_BIG_FOR_CHANNEL);
        send("short");
        assertArrive("short");
        assertEquals(1, near.depth(DEAD));
    }

    @Test
    void aTransmissionHeaderThatAnApplicationWroteIsSentAndAMessageWithoutOneIsDeadLettered() throws Exception {
        near.define("", "DEFINE QLOCAL(" + TRANSMISSION + ")");
        commit(TRANSMISSION, near.session().createTextMessage("from before it was a transmission queue"));
        join("", "");
        ByteBuffer data = ByteBuffer.allocate(428 + 2).order(ByteOrder.LITTLE_ENDIAN);
        data.put("XQH ".getBytes(US_ASCII)).putInt(1);
        data.put("%-48s%-48sMD  ".formatted(ORDERS, far.name).getBytes(US_ASCII));
        data.putInt(1).putInt(0).putInt(CMQC.MQMT_DATAGRAM).putInt(-1).putInt(0).putInt(CMQC.MQENC_NATIVE).putInt(1208);
        data.put(CMQC.MQFMT_STRING.getBytes(US_ASCII)).put(428, "hi".getBytes(US_ASCII));
        BytesMessage message = near.session().createBytesMessage();
        message.writeBytes(data.array());
        message.setStringProperty(JmsConstants.JMS_IBM_FORMAT, CMQC.MQFMT_XMIT_Q_HEADER);
        message.setIntProperty(JmsConstants.JMS_IBM_ENCODING, CMQC.MQENC_REVERSED);
        commit("queue:///" + TRANSMISSION + "?targetClient=1", message);
        assertArrive("hi");
        assertTrue(near.command(0, "browse", DEAD).contains("2260"));
    }

    @Test
    void theTraceShowsAConfirmThatCameOnlyAfterARestart() throws Exception {
        try (Tripwire wire = new Tripwire(far.port())) {
            defineFar("", "");
            defineNear("", wire.port(), "");
            wire.arm(Tripwire.CONFIRMATION_LOST);
            String id = sendTracked(new Reports(near.session(), REPLIES), "traced");
            Tripwire.Halt halt = wire.awaitHalt();
            assertFalse(near.command(0, "trace", "--json", id).contains("\"confirmed\""));
            near.disconnect();
            near.gateway.restart();
            halt.cut();
            assertArrive("traced");
            String trace = near.command(0, "trace", "--json", id);
            assertEquals(1, trace.lines().filter(line -> line.contains("\"confirmed\"")).count(), trace);
        }
    }

    @Test
    void batchesEndAtTheSmallerBatchSizeOrTheByteLimit() throws Exception {
        join("BATCHSZ(9) BATCHLIM(4)", "BATCHSZ(3)");
        send("1", "2", "3", "4", "5", "6", "7");
        near.awaitStatus("OUT", "MSGS(7)", "BATCHES(3)");
        send("x".repeat(5000), "y".repeat(5000));
        near.awaitStatus("OUT", "MSGS(9)", "BATCHES(5)", "LSTSEQNO(9)");
    }

    @Test
    void tsharkDecodesEverySegmentOfAChannel() throws Exception {
        try (Relay relay = Relay.to(far.port())) {
            defineFar("", "BATCHSZ(10) HBINT(1)");
            defineNear("", relay.port(), "HBINT(1)");
            send("short", "x".repeat(70_000));
            near.awaitEmpty(TRANSMISSION);
            Await.until("a heartbeat is answered",
                    () -> !Segment.recorded(relay, Direction.TO_CLIENT, Segment.HEARTBEAT).isEmpty());
            near.mqsc("RESET CHANNEL(OUT) SEQNUM(77)");
            send("after the reset");
            near.awaitEmpty(TRANSMISSION);

            Tshark tshark = new Tshark(near.gateway.directory(), relay.recording());
            assertEquals(List.of(), tshark.values("_ws.malformed || _ws.expert.severity == error", "frame.number"));
            assertEquals(Set.of(1, 2, 3, 4, 5, 9), Set.copyOf(numbers(tshark, "mq.tsh.type")));
            assertEquals(Set.of(1, 2, 77), Set.copyOf(numbers(tshark, "mq.msh.seqnum")));
            assertEquals(Set.of(ORDERS),
                    Set.copyOf(tshark.values("mq", "mq.xqh.remoteq").stream().map(String::strip).toList()));
        }
    }

    private static List<Integer> numbers(Tshark tshark, String field) {
        return tshark.values("mq", field).stream().map(Integer::decode).toList();
    }

    private String sendTracked(Reports reports, String text) throws JMSException {
        return commit(REMOTE, reports.request(near.session().createTextMessage(text)));
    }

    private String sendAskingForException(String queue, String text) throws JMSException {
        Message message = near.session().createTextMessage(text);
        message.setJMSReplyTo(near.session().createQueue(REPLIES));
        message.setIntProperty(JmsConstants.JMS_IBM_REPORT_EXCEPTION, CMQC.MQRO_EXCEPTION);
        return commit(queue, message);
    }

    private String commit(String queue, Message message) throws JMSException {
        Jms.send(near.session(), queue, message);
        near.session().commit();
        return message.getJMSMessageID();
    }

    private void assertException(String id, int reason) throws JMSException {
        Message report = Jms.receive(near.session(), REPLIES);
        near.session().commit();
        assertEquals(id, report.getJMSCorrelationID());
        assertEquals(reason, report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK));
    }
}
