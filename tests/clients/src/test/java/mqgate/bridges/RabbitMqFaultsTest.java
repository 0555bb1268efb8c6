package mqgate.bridges;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static mqgate.bridges.BridgeContract.numbers;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.impl.ContentHeaderPropertyWriter;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Message;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Await;
import mqgate.support.Gateway.Syncs;
import mqgate.support.Jms;
import mqgate.support.RabbitMq;
import mqgate.support.Relay.Direction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The ways in which RabbitMQ and lapin can lose, block or reorder messages. */
class RabbitMqFaultsTest {
    private static final Map<String, Object> QUORUM = Map.of("x-queue-type", "quorum");
    private static final int FRAME_HEADER = 7;
    /** Its class and method numbers. */
    private static final String BASIC_ACK = new String(new char[] {0, 60, 0, 80});
    private static final String TOO_LONG = "x".repeat(100_000);

    private RabbitMqPeer peer;

    @BeforeEach
    void connect() throws Exception {
        peer = new RabbitMqPeer();
    }

    @AfterEach
    void disconnect() throws IOException {
        peer.close();
    }

    @Test
    void aKillBetweenAConfirmAndItsCommitLosesNothingAndGivesOneCodEach() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            bridge.relay.stall();
            List<String> ids = bridge.send(1000, Map.of());
            // The first message goes alone, so the second confirm is for a window.
            AtomicInteger confirms = new AtomicInteger();
            bridge.relay.edit(chunk -> {
                if (new String(chunk.bytes(), ISO_8859_1).startsWith(BASIC_ACK, FRAME_HEADER)
                        && confirms.incrementAndGet() == 2) {
                    bridge.gateway.kill();
                }
            });
            bridge.relay.resume();
            bridge.gateway.awaitExit();
            bridge.restart("IN", Syncs.NORMAL);
            bridge.reports.await(ids.size(), 0);

            Map<String, String> seen = new HashMap<>();
            int copies = 0;
            for (; seen.size() < ids.size(); copies++) {
                Letter letter = peer.take();
                assertEquals(ids.get(Integer.parseInt(letter.text())), letter.messageId());
                assertEquals(letter.header("mq_delivery_id"),
                        seen.computeIfAbsent(letter.text(), text -> letter.header("mq_delivery_id")));
                peer.sendReceipt(letter);
            }
            assertTrue(copies > ids.size(), "what was confirmed but not committed must have been sent again");
            // Receipts keep their order, so a second COD would come before this one's.
            ids.add(bridge.send("last", Map.of()));
            peer.sendReceipt(peer.take());
            bridge.reports.await(ids.size(), ids.size());
            assertEquals(ids.stream().sorted().toList(), bridge.reports.cods().stream().sorted().toList());
            assertEquals(ids.stream().sorted().toList(), bridge.reports.coas().stream().sorted().toList());
        }
    }

    @Test
    void aRouteCanHoldTheKeyOfAMessageThatThePeerRefusesForItself() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "poison = 'hold'", "IN")) {
            String large = bridge.send("x".repeat(RabbitMq.MESSAGE_SIZE_MAX + 1), Map.of("JMSXGroupID", "a"));
            String unfit = bridge.send("unfit", Map.of("JMSXGroupID", "b", "note", TOO_LONG));
            for (String key : List.of("a", "b", "c")) {
                bridge.send(key, Map.of("JMSXGroupID", key));
            }
            assertEquals("c", peer.take().text());
            bridge.awaitStatus("holding", large, "2 held");

            bridge.gateway.run("get", "OUT", "--message-id", unfit);
            assertEquals("b", peer.take().text());
            bridge.gateway.run("get", "OUT", "--message-id", large);
            assertEquals("a", peer.take().text());
            bridge.awaitStatus("outbound", "running");
            assertEquals(List.of(), Jms.browse(bridge.session, "DEV.DEAD.LETTER.QUEUE"));
        }
    }

    @Test
    void onAPipelinedRouteAHeldMessageHoldsAllBehindIt() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer, "poison = 'hold'\norder = 'pipelined'", "IN")) {
            bridge.relay.refuse();
            List<String> ahead = bridge.send(3, Map.of());
            String unfit = bridge.send("unfit", Map.of("note", TOO_LONG));
            bridge.send("behind", Map.of());
            bridge.relay.resume();
            bridge.awaitStatus("holding", unfit);
            assertEquals(ahead, bridge.reports.coas());
            // The route takes the message for a moment at each try.
            bridge.gateway.run("get", "OUT", "--message-id", unfit, "--wait", "60s");
            assertEquals("behind", peer.take(4).get(3).text());
        }
    }

    @Test
    void aNewConnectionDoesNotOvertakeWhatTheBrokerStillHoldsForALostOne() throws Exception {
        try (Bridge bridge = new Bridge(peer)) {
            bridge.relay.swallow();
            for (String number : numbers(100)) {
                peer.publish(peer.source, Letter.of(number, Map.of()));
            }
            bridge.restart("IN", Syncs.NORMAL);
            bridge.gateway.awaitLog("waits for another consumer");
            bridge.relay.cut();
            assertEquals(numbers(100), Jms.texts(Jms.receive(bridge.session, "IN", 100)));
        }
    }

    @Test
    void aDeclaredQueueIsAQuorumQueueThatOutlastsManyLostConnections() throws Exception {
        try (Bridge bridge = new Bridge(peer, "declare = true", "IN")) {
            String id = bridge.send("x", Map.of());
            bridge.reports.await(1, 0);
            for (int loss = 0; loss < 25; loss++) {
                try (Channel channel = peer.channel.getConnection().createChannel()) {
                    Await.until("the message is back", () -> channel.basicGet(peer.target, false) != null);
                }
            }
            Await.until("the message is back", () -> peer.channel.messageCount(peer.target) == 1);
            BasicProperties properties = peer.channel.basicGet(peer.target, true).getProps();
            assertEquals(id, properties.getMessageId());
            // Only a quorum queue counts.
            assertEquals(25, ((Number) properties.getHeaders().get("x-delivery-count")).intValue());
        }
    }

    @Test
    void anUnreadableMessageIsDeadLetteredWithItsBytesAndTheRouteGoesOn() throws Exception {
        // The flag of the correlation id, its length, and a byte that no UTF-8 has.
        byte[] raw = {0x04, 0x00, 1, (byte) 0xFF};
        try (Bridge bridge = new Bridge(peer)) {
            peer.publish(peer.source, Letter.of("ahead", Map.of()));
            peer.channel.basicPublish("", peer.source, new BasicProperties() {
                @Override
                public void writePropertiesTo(ContentHeaderPropertyWriter writer) throws IOException {
                    for (byte octet : raw) {
                        writer.writeOctet(octet);
                    }
                }
            }, "unreadable".getBytes(UTF_8));
            peer.publish(peer.source, Letter.of("behind", Map.of()));

            assertEquals(List.of("ahead", "behind"), Jms.texts(Jms.receive(bridge.session, "IN", 2)));
            String shown = bridge.gateway.run("browse", "DEV.DEAD.LETTER.QUEUE");
            assertTrue(shown.contains("amqp_properties:bytes=040001FF"), shown);
            assertEquals(new DeadLetter(CMQC.MQRC_HEADER_ERROR, "unreadable"), bridge.deadLetter());
            assertEquals(List.of(), bridge.gateway.logLines("a route is down"));
        }
    }

    @Test
    void headersThatOutgrowAFrameOnRedeliveryDoNotBlockTheRoute() throws Exception {
        int frame = peer.channel.getConnection().getFrameMax();
        int around = new BasicProperties.Builder().contentType("text/plain").headers(Map.of("big", "")).build()
                .toFrame(1, 1).size();
        String big = "x".repeat(frame - around);
        peer.channel.queueDelete(peer.source);
        peer.declare(peer.source, QUORUM);
        try (Bridge bridge = new Bridge(peer)) {
            Future<Void> cut = bridge.relay.after(1000, Direction.TO_CLIENT, bridge.relay::cut);
            peer.publish(peer.source, Letter.of("full", Map.of("big", big)));
            Await.result(cut);
            Message message = Jms.receive(bridge.session, "IN");
            assertEquals(big, message.getStringProperty("big"));
        }
    }
}
