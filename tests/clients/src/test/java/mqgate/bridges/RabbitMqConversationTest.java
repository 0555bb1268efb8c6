package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Map;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;

class RabbitMqConversationTest extends ConversationContract<RabbitMqPeer> {
    private static final String DIRECT = "amq.rabbitmq.reply-to";

    @Override
    RabbitMqPeer newPeer() throws Exception {
        return new RabbitMqPeer();
    }

    @Override
    String pythonPackage() {
        return "pika";
    }

    @Test
    void aDirectReplyIsDeliveredAndIsNotTakenForUnroutable() throws Exception {
        peer.channel.basicConsume(DIRECT, true, (tag, it) -> peer.arrived.add(RabbitMqPeer.read(it)), tag -> { });
        try (Bridge bridge = new Bridge(peer)) {
            peer.publish(peer.source, Letter.request(null, "7", DIRECT, Map.of(), "question"));
            reply(bridge.session, Jms.receive(bridge.session, "IN"), "answer");
            assertEquals("7", peer.take().correlationId());
            Await.until("it is settled", () -> Jms.browse(bridge.session, "MQGATE.REPLIES.broker").isEmpty()
                    && bridge.gateway.run("status").matches("(?s).*MQGATE.REPLIES.broker +running +1\\b.*"));
            assertEquals(List.of(), Jms.browse(bridge.session, "DEV.DEAD.LETTER.QUEUE"));
        }
    }

    @Test
    void aResponderThatEchoesEveryHeaderIsHeardEachTime() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            String id = ask(bridge, "same", bridge.session.createQueue("IN")).getJMSMessageID();
            Letter letter = peer.take();
            for (String text : List.of("same", "same", "other")) {
                peer.publish(letter.replyTo(), Letter.request(null, id, null, letter.headers(), text));
                assertEquals(id, Jms.receive(bridge.session, "IN").getJMSCorrelationID());
            }
        }
    }

    @Test
    void aMalformedDirectReplyAddressHoldsUpNoOtherAnswer() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            for (String address : List.of(DIRECT + ".a.b", DIRECT + ".AAAA.AAAA", peer.target)) {
                peer.publish(peer.source, Letter.request(null, "7", address, Map.of("mq_report", "coa"), "x"));
            }
            assertEquals("7", peer.take().correlationId());
            assertEquals(3, Jms.browse(bridge.session, "IN").size());
        }
    }
}
