package mqgate.bridges;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageProducer;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Await;
import mqgate.support.Gateway.Syncs;
import mqgate.support.Jms;
import mqgate.support.Relay.Direction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a route promises whichever broker is at its other end. */
abstract class BridgeContract<P extends Peer> {
    private static final Map<String, Object> TYPED = Map.of("region", "EU", "n", -7, "big", 5_000_000_000L,
            "ok", true, "tiny", (byte) -1, "small", (short) 300, "rate", 0.1f, "amount", 1e-7);
    private static final int BACKLOG = 600;

    P peer;

    abstract P newPeer() throws Exception;

    /** Properties that this kind of peer can never take. */
    abstract Map<String, Object> unsendable();

    @BeforeEach
    void startPeer() throws Exception {
        peer = newPeer();
    }

    @AfterEach
    void stopPeer() throws IOException {
        peer.close();
    }

    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toList();
    }

    static List<String> texts(List<Letter> letters) {
        return letters.stream().map(Letter::text).toList();
    }

    /** Queues three windows behind a stalled first message. The broker's answers to the second will be held back. */
    private static Future<Void> queueBacklog(Bridge bridge) throws JMSException {
        bridge.relay.stall();
        for (int number = 0; number < BACKLOG; number++) {
            bridge.send(Integer.toString(number), number < 300 ? Map.of() : Map.of("note", "stall here"));
        }
        return bridge.relay.stallAt("stall here", Direction.TO_CLIENT);
    }

    @Test
    void theAddressCanComeFromAProperty() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            bridge.sendTo(peer.target.replace("out", "{region}"));
            bridge.send("nowhere", Map.of());
            String id = bridge.send("somewhere", Map.of("region", "out"));
            assertEquals(id, peer.take().messageId());
            assertEquals(new DeadLetter(CMQC.MQRC_TOPIC_STRING_ERROR, "nowhere"), bridge.deadLetter());
        }
    }

    @Test
    void aThousandMessagesGetACoaFromTheBrokerAndACodFromTheirConsumer() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            bridge.relay.refuse();
            bridge.gateway.awaitLog("a route is down", "Outbound");
            List<String> ids = bridge.send(1000, TYPED);
            assertEquals(List.of(), bridge.reports.coas());

            bridge.relay.resume();
            List<Letter> letters = peer.take(1000);
            assertEquals(numbers(1000), texts(letters));
            assertEquals(ids, letters.stream().map(Letter::messageId).toList());
            for (Letter letter : letters) {
                TYPED.forEach((name, value) -> assertEquals(value, letter.headers().get(name), name));
            }
            bridge.reports.await(1000, 0);
            assertEquals(List.of(), bridge.reports.cods());

            for (Letter letter : letters) {
                peer.sendReceipt(letter);
            }
            bridge.reports.await(1000, 1000);
            assertEquals(ids, bridge.reports.coas());
            assertEquals(ids, bridge.reports.cods());
        }
    }

    @Test
    void aStopWaitsForAConfirmThatIsOnItsWaySoThatNothingIsSentTwice() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            String first = bridge.send("first", Map.of());
            bridge.awaitEmpty();
            bridge.relay.stall(Direction.TO_CLIENT);
            String second = bridge.send("in flight", Map.of());
            assertEquals(List.of("first", "in flight"), texts(peer.take(2)));
            String third = bridge.send("queued", Map.of());

            bridge.gateway.signal("TERM");
            Await.until("only the route is left", () -> bridge.gateway.run("status").contains("not ready")
                    && bridge.gateway.run("status", "--json").contains("\"connected_clients\":0"));
            bridge.relay.resume();
            assertEquals(0, bridge.gateway.awaitExit());
            assertEquals(List.of(), bridge.gateway.logLines("stop_timeout"));

            bridge.crash();
            assertEquals("queued", peer.take().text());
            bridge.reports.await(3, 0);
            assertEquals(List.of(first, second, third), bridge.reports.coas());
        }
    }

    @Test
    void aStopInTheMiddleOfABacklogRepeatsNothingAndSkipsNothing() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            Future<Void> stalled = queueBacklog(bridge);
            bridge.relay.resume();
            Await.result(stalled);

            bridge.gateway.signal("TERM");
            Await.until("the stop has begun", () -> bridge.gateway.run("status").contains("not ready"));
            bridge.relay.resume();
            assertEquals(0, bridge.gateway.awaitExit());
            assertTrue(peer.arrived.size() < BACKLOG, "the stop must not wait for the third window");
            bridge.crash();
            assertEquals(numbers(BACKLOG), texts(peer.take(BACKLOG)));
        }
    }

    @Test
    void aMessageThatExpiresBehindAStalledWindowIsNotSent() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer);
                MessageProducer producer = bridge.session.createProducer(bridge.session.createQueue("OUT"))) {
            Future<Void> stalled = queueBacklog(bridge);
            Message fleeting = bridge.text("fleeting", Map.of());
            producer.send(fleeting, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 2000);
            bridge.send("last", Map.of());
            bridge.relay.resume();
            Await.result(stalled);

            // MQ counts a life in tenths of a second.
            long end = System.currentTimeMillis() + 2200;
            Await.until("it has expired", () -> System.currentTimeMillis() > end);
            bridge.relay.resume();
            assertEquals(numbers(BACKLOG), texts(peer.take(BACKLOG)));
            assertEquals("last", peer.take().text());
        }
    }

    @Test
    void publishedMessagesReachAListenerInOrderWithTheirTypes() throws Exception {
        try (Bridge bridge = new Bridge(peer)) {
            List<Message> heard = new CopyOnWriteArrayList<>();
            bridge.session.createConsumer(bridge.session.createQueue("IN")).setMessageListener(heard::add);
            for (String number : numbers(1000)) {
                peer.publish(peer.source, Letter.of(number, TYPED));
            }
            Await.until("all have been heard", () -> heard.size() >= 1000);
            assertEquals(numbers(1000), Jms.texts(heard));
            for (Message message : heard) {
                assertEquals(DeliveryMode.PERSISTENT, message.getJMSDeliveryMode());
                for (String name : TYPED.keySet()) {
                    assertEquals(TYPED.get(name), message.getObjectProperty(name), name);
                }
            }
        }
    }

    @Test
    void theBrokerKeepsAMessageUntilItsSyncHasSucceeded() throws Exception {
        try (Bridge bridge = new Bridge(peer)) {
            bridge.restart("IN", Syncs.heldFor(Duration.ofMillis(1)));
            long atStart = bridge.gateway.completedSyncs();
            // The delay gives an early acknowledgement time to get out before the process ends.
            bridge.restart("IN", new Syncs("delay_enter=500ms:" + Syncs.failingFrom((int) atStart + 1).injection()));
            peer.publish(peer.source, Letter.of("kept", Map.of()));
            assertNotEquals(0, bridge.gateway.awaitExit());

            // Only the broker can bring it to a queue that the route did not lead to before.
            bridge.restart("SMALL", Syncs.NORMAL);
            assertEquals("kept", Jms.receive(bridge.session, "SMALL").getBody(String.class));
        }
    }

    @Test
    void aBodyIsTheApplicationsDataAlone() throws Exception {
        byte[] binary = {0, (byte) 0xC1, (byte) 0xFF};
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            Jms.send(bridge.session, "OUT", bridge.text("<a/>", Map.of("region", "EU")));
            BytesMessage bytes = bridge.session.createBytesMessage();
            bytes.writeBytes(binary);
            Jms.send(bridge.session, "OUT", bytes);
            MapMessage map = bridge.session.createMapMessage();
            map.setInt("größe", 7);
            Jms.send(bridge.session, "OUT", map);

            Letter text = peer.take();
            assertArrayEquals("<a/>".getBytes(UTF_8), text.body());
            assertEquals("text/plain; charset=utf-8", text.contentType());
            assertNull(text.header("mq_receipt_to"));
            assertArrayEquals(binary, peer.take().body());
            assertEquals("{\"größe\":7}", peer.take().text());

            peer.publish(peer.source, Letter.of(null, binary));
            assertArrayEquals(binary, Jms.receive(bridge.session, "IN").getBody(byte[].class));
        }
    }

    @Test
    void awkwardPropertiesAndPriorityTravelInHeaders() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer);
                MessageProducer producer = bridge.session.createProducer(bridge.session.createQueue("OUT"))) {
            Message message = bridge.text("x", Map.of("CC", "me", "mq_receipt_to", "mine", "note", "50%\n\tmore"));
            message.setJMSCorrelationID("order 17, and longer than twenty-four bytes");
            producer.send(message, DeliveryMode.PERSISTENT, 7, 0);
            Letter letter = peer.take();
            assertEquals(message.getJMSCorrelationID(), letter.correlationId());
            assertEquals("me", letter.header("mq_app_CC"));
            assertEquals("mine", letter.header("mq_app_mq_receipt_to"));
            assertEquals("50%\n\tmore", letter.header("note"));
            assertEquals(7, letter.headers().get("mq_priority"));
        }
    }

    @Test
    void aReceiptThatIsSentTwiceGivesOneCod() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            Message datagram = bridge.reports.request(bridge.text("datagram", Map.of()));
            datagram.setIntProperty(JmsConstants.JMS_IBM_MSGTYPE, CMQC.MQMT_DATAGRAM);
            datagram.setIntProperty(JmsConstants.JMS_IBM_REPORT_COA, CMQC.MQRO_NONE);
            Jms.send(bridge.session, "OUT", datagram);
            Letter letter = peer.take();
            assertNull(letter.replyTo());
            peer.sendReceipt(letter);
            peer.sendReceipt(letter);
            Message report = Jms.receive(bridge.session, "REPORTS");
            assertEquals(CMQC.MQMT_REPORT, report.getIntProperty(JmsConstants.JMS_IBM_MSGTYPE));
            assertEquals(CMQC.MQFB_COD, report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK));
            assertEquals(datagram.getJMSMessageID(), report.getJMSCorrelationID());

            // Receipts keep their order, so a second COD would come before this one.
            String later = bridge.send("later", Map.of());
            letter = peer.take();
            peer.publish(letter.header("mq_receipt_to"),
                    letter.answer(Map.of("mq_delivery_id", letter.header("mq_delivery_id"))));
            bridge.reports.await(1, 1);
            assertEquals(List.of(later), bridge.reports.cods());
        }
    }

    @Test
    void aReplyCountsAsAReceipt() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            String id = bridge.send("question", Map.of());
            peer.publish(peer.source, peer.take().answer(Map.of()));
            assertEquals(id, Jms.receive(bridge.session, "IN").getJMSCorrelationID());
            bridge.reports.await(1, 1);
            assertEquals(List.of(id), bridge.reports.cods());
        }
    }

    @Test
    void receiptsAreStillAwaitedAfterAKill() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            List<String> ids = bridge.send(20, Map.of());
            List<Letter> letters = peer.take(20);
            bridge.reports.await(20, 0);
            bridge.gateway.kill();
            for (Letter letter : letters) {
                peer.sendReceipt(letter);
            }
            bridge.restart("IN", Syncs.NORMAL);
            bridge.reports.await(0, 20);
            assertEquals(ids, bridge.reports.cods());
            assertEquals(List.of(), bridge.reports.coas());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"key", "strict", "pipelined"})
    void eachKeyKeepsItsOrderAcrossALinkCutWithConfirmsPending(String order) throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "order = \"" + order + "\"", "IN")) {
            List<String> ids = new ArrayList<>();
            for (int number = 0; number < 100; number++) {
                if (number == 40) {
                    bridge.reports.await(40, 0);
                    bridge.relay.stall(Direction.TO_CLIENT);
                }
                ids.add(bridge.send(Integer.toString(number), Map.of("JMSXGroupID", "key" + number % 3)));
            }
            Await.until("an unconfirmed message has arrived", () -> peer.arrived.size() > 40);
            assertEquals(40, bridge.reports.coas().size());
            bridge.relay.cut();
            bridge.relay.resume();

            Map<String, Letter> firsts = new LinkedHashMap<>();
            int copies = 0;
            for (; firsts.size() < 100; copies++) {
                Letter letter = peer.take();
                assertEquals(letter.messageId(),
                        firsts.computeIfAbsent(letter.header("mq_delivery_id"), id -> letter).messageId());
            }
            assertNotEquals(100, copies, "the unconfirmed message must have been sent again");
            Map<String, Integer> last = new HashMap<>(Map.of("key0", -3, "key1", -2, "key2", -1));
            for (Letter letter : firsts.values()) {
                assertEquals(last.merge(letter.header("JMSXGroupID"), 3, Integer::sum).toString(), letter.text());
            }
            bridge.reports.await(100, 0);
            assertEquals(ids.stream().sorted().toList(), bridge.reports.coas().stream().sorted().toList());
        }
    }

    @Test
    void anUnroutableMessageIsHeldWithoutACoaUntilItHasSomewhereToGo() throws Exception {
        try (Bridge bridge = new Bridge(peer)) {
            List<String> ids = bridge.send(10, Map.of());
            bridge.gateway.awaitLog("holding", "no queue or subscriber");
            assertEquals(List.of(), bridge.reports.coas());
            peer.listen();
            assertEquals(numbers(10), texts(peer.take(10)));
            bridge.reports.await(10, 0);
            assertEquals(ids, bridge.reports.coas());
            assertEquals(1, bridge.gateway.logLines("holding", "no queue or subscriber").size());
        }
    }

    @Test
    void anUnroutableMessageCanBeDeadLettered() throws Exception {
        try (Bridge bridge = new Bridge(peer, "unroutable = \"dead-letter\"", "IN")) {
            bridge.send(3, Map.of());
            for (String number : numbers(3)) {
                assertEquals(new DeadLetter(CMQC.MQRC_NO_SUBS_MATCHED, number), bridge.deadLetter());
            }
            assertEquals(List.of(), bridge.reports.coas());
        }
    }

    @Test
    void anUnroutableMessageCanBeDropped() throws Exception {
        try (Bridge bridge = new Bridge(peer, "unroutable = \"drop\"", "IN")) {
            bridge.send("dropped", Map.of());
            bridge.gateway.awaitLog("a message is dropped");
            peer.listen();
            String kept = bridge.send("kept", Map.of());
            assertEquals("kept", peer.take().text());
            bridge.reports.await(1, 0);
            assertEquals(List.of(kept), bridge.reports.coas());
            assertEquals(List.of(), Jms.browse(bridge.session, "DEV.DEAD.LETTER.QUEUE"));
        }
    }

    @Test
    void aMessageThatThePeerCanNeverTakeIsSetAsideAndTheRouteGoesOn() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            bridge.send("poison", unsendable());
            bridge.send("next", Map.of());
            assertEquals("next", peer.take().text());
            assertEquals(new DeadLetter(CMQC.MQRC_HEADER_ERROR, "poison"), bridge.deadLetter());
        }
    }

    @Test
    void withHandoffTheConfirmGivesTheCod() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "cod = \"handoff\"", "IN")) {
            String id = bridge.send("x", Map.of());
            assertNull(peer.take().header("mq_receipt_to"));
            bridge.reports.await(1, 1);
            assertEquals(List.of(id), bridge.reports.cods());
        }
    }

    @Test
    void aWaitForAReceiptEndsWithoutACod() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "receipt_timeout = \"1s\"", "IN")) {
            String id = bridge.send("x", Map.of());
            bridge.gateway.awaitLog("gets no COD", id);
            assertEquals(List.of(id), bridge.reports.coas());
            assertEquals(List.of(), bridge.reports.cods());
        }
    }

    @Test
    void aFullLocalQueueSlowsThePeerAndLosesNothing() throws Exception {
        try (Bridge bridge = new Bridge(peer, "", "SMALL")) {
            for (String number : numbers(150)) {
                peer.publish(peer.source, Letter.of(number, Map.of()));
            }
            bridge.gateway.awaitLog("holding", "maximum depth");
            assertEquals(numbers(150), Jms.texts(Jms.receive(bridge.session, "SMALL", 150)));
            assertEquals(List.of(), Jms.browse(bridge.session, "DEV.DEAD.LETTER.QUEUE"));
        }
    }

    @Test
    void whatTheLocalQueueCanNeverTakeIsDeadLetteredIntact() throws Exception {
        try (Bridge bridge = new Bridge(peer, "", "SMALL")) {
            String tooLong = "x".repeat(100_000);
            peer.publish(peer.source, Letter.of("text/plain", "not UTF-8: ÿ".getBytes(ISO_8859_1)));
            peer.publish(peer.source, Letter.of(tooLong, Map.of()));
            peer.publish(peer.source, Letter.of("next", Map.of()));
            assertEquals("next", Jms.receive(bridge.session, "SMALL").getBody(String.class));
            assertEquals(new DeadLetter(CMQC.MQRC_NOT_CONVERTED, "not UTF-8: ÿ"), bridge.deadLetter());
            assertEquals(new DeadLetter(CMQC.MQRC_MSG_TOO_BIG_FOR_Q, tooLong), bridge.deadLetter());
        }
    }
}
