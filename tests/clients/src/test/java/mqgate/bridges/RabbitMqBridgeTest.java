package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.GetResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Jms;
import mqgate.support.RabbitMq;
import org.apache.activemq.ActiveMQConnectionFactory;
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
    void aScenarioGoesThroughTheBroker() {
        assertEquals("ok      rabbitmq.scenario\nPassed: 1 of 1.\n", peer.runScenario("rabbitmq.scenario", "rabbit"));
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
    void anOpenWireTextArrivesWithoutFramingAndItsReceiptMakesItsCod() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer); var connection = new ActiveMQConnectionFactory(
                "tcp://127.0.0.1:" + bridge.gateway.openWirePort()).createConnection()) {
            connection.start();
            var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Message message = session.createTextMessage("hello");
            message.setIntProperty("JMS_IBM_Report_COD", CMQC.MQRO_COD);
            message.setJMSReplyTo(session.createTemporaryQueue());
            session.createProducer(session.createQueue("OUT")).send(message);
            Letter letter = peer.take();
            assertEquals(List.of("hello", "text/plain; charset=utf-8", message.getJMSMessageID()),
                    List.of(letter.text(), letter.contentType(), letter.messageId()));
            peer.sendReceipt(letter);
            Message report = Jms.receive(session.createConsumer(message.getJMSReplyTo()));
            assertEquals(message.getJMSMessageID(), report.getJMSCorrelationID());
        }
    }

    @Test
    void aFullQueueOnThePeerHoldsTheRouteAndIsNotCountedAgainstAMessage() throws Exception {
        peer.declareTarget(Map.of("x-max-length", 3, "x-overflow", "reject-publish"));
        try (Bridge bridge = new Bridge(peer)) {
            List<String> ids = bridge.send(20, Map.of("JMSXGroupID", "one"));
            bridge.gateway.awaitLog("holding", "refuses");
            // A quorum queue takes one more than its limit.
            assertEquals(ids.subList(0, RabbitMq.QUEUE_TYPE.equals("quorum") ? 4 : 3), bridge.reports.coas());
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
    void inABacklogOnlyItsOwnWindowOvertakesAMessageThatIsHeld() throws Exception {
        peer.listen();
        peer.routeOnly(Map.of("wanted", true));
        try (Bridge bridge = new Bridge(peer)) {
            bridge.relay.refuse();
            List<String> routed = bridge.send(300, Map.of("wanted", true));
            String unwanted = bridge.send("unwanted", Map.of());
            routed.addAll(bridge.send(600, Map.of("wanted", true)));
            bridge.relay.resume();
            bridge.awaitStatus("holding", "no queue or subscriber");
            // The first message goes alone, and two windows follow.
            assertEquals(routed.subList(0, 2 * 256), bridge.reports.coas());

            // The route takes the message for a moment at each try.
            bridge.gateway.run("get", "OUT", "--message-id", unwanted, "--wait", "60s");
            assertEquals(routed, peer.take(routed.size()).stream().map(Letter::messageId).toList());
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
            peer.declare(peer.source, Map.of());
            peer.publish(peer.source, Letter.of("again", Map.of()));
            assertEquals("again", Jms.receive(bridge.session, "IN").getBody(String.class));
        }
    }
}
