package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.impl.ContentHeaderPropertyWriter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageProducer;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.RabbitMq;
import org.junit.jupiter.api.Test;

class RabbitMqBridgeTest extends BridgeContract<RabbitMqPeer> {
    @Override
    RabbitMqPeer newPeer() throws Exception {
        return new RabbitMqPeer();
    }

    @Override
    Map<String, Object> unsendable() {
        return Map.of("note", "x".repeat(100_000));
    }

    @Test
    void aDeclaredQueueGetsAPersistentMessageWithWhatIsLeftOfItsLife() throws Exception {
        try (Bridge bridge = new Bridge(peer, "declare = true", "IN");
                MessageProducer producer = bridge.session.createProducer(bridge.session.createQueue("OUT"))) {
            Message message = bridge.reports.request(bridge.text("x", Map.of()));
            message.setJMSType("order");
            producer.send(message, DeliveryMode.PERSISTENT, 9, 600_000);
            bridge.reports.await(1, 0);
            GetResponse got = peer.channel.basicGet(peer.target, true);
            BasicProperties properties = got.getProps();
            assertEquals(2, properties.getDeliveryMode());
            assertEquals("order", properties.getType());
            assertNull(properties.getPriority());
            long left = Long.parseLong(properties.getExpiration());
            assertTrue(left > 400_000 && left <= 600_000, properties.getExpiration());
        }
    }

    @Test
    void aFullQueueOnThePeerHoldsTheRouteAndIsNotCountedAgainstAMessage() throws Exception {
        peer.declareTarget(Map.of("x-max-length", 3, "x-overflow", "reject-publish"));
        try (Bridge bridge = new Bridge(peer)) {
            List<String> ids = bridge.send(20, Map.of("JMSXGroupID", "one"));
            bridge.gateway.awaitLog("holding", "refuses");
            assertEquals(ids.subList(0, 3), bridge.reports.coas());
            peer.listen();
            assertEquals(numbers(20), texts(peer.take(20)));
        }
    }

    @Test
    void inOneWindowEachReturnIsMatchedToItsOwnMessage() throws Exception {
        peer.declareTarget(Map.of("x-queue-type", "quorum"));
        peer.listen();
        peer.routeOnly(Map.of("wanted", true));
        try (Bridge bridge = new Bridge(peer, "unroutable = \"dead-letter\"", "IN")) {
            bridge.relay.refuse();
            List<String> routed = new ArrayList<>();
            for (int round = 0; round < 30; round++) {
                bridge.send("unwanted", Map.of());
                routed.addAll(bridge.send(9, Map.of("wanted", true)));
            }
            bridge.relay.resume();
            bridge.reports.await(routed.size(), 0);
            assertEquals(routed, bridge.reports.coas());
            assertEquals(routed, peer.take(routed.size()).stream().map(Letter::messageId).toList());
            assertEquals(30, Jms.browse(bridge.session, "DEV.DEAD.LETTER.QUEUE").size());
        }
    }

    @Test
    void ofAWindowThatClosesTheChannelOnlyTheCulpritIsSetAside() throws Exception {
        String large = "x".repeat(RabbitMq.MESSAGE_SIZE_MAX + 1);
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            bridge.relay.refuse();
            List<String> ids = bridge.send(5, Map.of());
            bridge.send(large, Map.of());
            ids.addAll(bridge.send(5, Map.of()));
            bridge.relay.resume();
            assertEquals(new DeadLetter(CMQC.MQRC_PUBLICATION_FAILURE, large), bridge.deadLetter());
            bridge.reports.await(10, 0);
            assertEquals(ids, bridge.reports.coas());
        }
    }

    @Test
    void aRouteSurvivesItsQueueBeingDeletedAndMadeAgain() throws Exception {
        try (Bridge bridge = new Bridge(peer)) {
            peer.channel.queueDelete(peer.source);
            bridge.gateway.awaitLog("a route is down", "Inbound");
            peer.channel.queueDeclare(peer.source, true, false, false, Map.of());
            peer.publish(peer.source, Letter.of("again", Map.of()));
            assertEquals("again", Jms.receive(bridge.session, "IN").getBody(String.class));
        }
    }

    @Test
    void anUnreadableMessageIsReportedAndThoseAheadOfItRepeatAtMostOnce() throws Exception {
        try (Bridge bridge = new Bridge(peer)) {
            bridge.relay.refuse();
            Await.until("the gateway has gone", () -> peer.channel.consumerCount(peer.source) == 0);
            peer.publish(peer.source, Letter.of("ahead", Map.of()));
            publishWithBinaryCorrelationId();
            Await.until("both are queued", () -> peer.channel.messageCount(peer.source) == 2);
            bridge.relay.resume();

            bridge.gateway.awaitLog("ERROR", "a route is stuck");
            bridge.relay.refuse();
            Await.until("the gateway has gone", () -> peer.channel.consumerCount(peer.source) == 0);
            Await.until("only the unreadable one is left", () -> peer.channel.messageCount(peer.source) == 1);
            peer.channel.queuePurge(peer.source);
            List<String> stored = Jms.texts(Jms.drain(bridge.session, "IN"));
            assertTrue(List.of(List.of("ahead"), List.of("ahead", "ahead")).contains(stored), stored.toString());
            bridge.relay.resume();
            peer.publish(peer.source, Letter.of("behind", Map.of()));
            assertEquals("behind", Jms.receive(bridge.session, "IN").getBody(String.class));
        }
    }

    /** The Java client encodes an id as UTF-8, so this one writes the properties' bytes itself. */
    private void publishWithBinaryCorrelationId() throws IOException {
        peer.channel.basicPublish("", peer.source, new BasicProperties() {
            @Override
            public void writePropertiesTo(ContentHeaderPropertyWriter writer) throws IOException {
                // The flag of the correlation id, its length, and a byte that no UTF-8 has.
                for (int octet : new int[] {0x04, 0x00, 1, 0xFF}) {
                    writer.writeOctet(octet);
                }
            }
        }, new byte[0]);
    }
}
