package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Jms;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.ProducerId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The ids under which ActiveMQ's client is given messages, and acknowledges them. */
@Tag("core")
class IdsTest extends WithOpenWire {
    private static void send(ActiveMQConnection connection, String queue, String id, String text) throws JMSException {
        ActiveMQTextMessage message = new ActiveMQTextMessage();
        message.setProducerId(new ProducerId("ID:sender:1:1:1"));
        message.setMessageId(new MessageId(message.getProducerId(), 1));
        message.getMessageId().setTextView(id);
        message.setDestination(new ActiveMQQueue(queue));
        message.setText(text);
        connection.syncSendPacket(message);
    }

    @Test
    void aConsumerSeesTheProducerAndItsSequenceNumber() throws Exception {
        Session session = clients.session();
        String queue = Clients.name();
        ActiveMQTextMessage sent = (ActiveMQTextMessage) session.createTextMessage("a");
        Jms.send(session, queue, sent);
        assertEquals(sent.getMessageId(), ((ActiveMQTextMessage) Jms.receive(session, queue)).getMessageId());
    }

    @Test
    void anIdOfAnyFormArrivesAsItWasSpelt() throws Exception {
        List<String> ids = List.of("ID:h:1:2:3", "ID:h:0:0:0", "ID:h:1:02:3", "ID:h:-1:2:3", "ID:1:2:3", "ID::1:2:3",
                "ID:größe 😀:1:2:3", "ID:h:1:2:9223372036854775807", "ID:h:1:2:9223372036854775808",
                "ID:" + "h".repeat(2000) + ":1:2:3");
        ActiveMQConnection sender = clients.connect();
        String queue = Clients.name();
        for (String id : ids) {
            send(sender, queue, id, "a");
        }
        List<String> got = new ArrayList<>();
        try (Connection connection = clients.connect()) {
            for (Message message : Jms.receive(connection.createSession(false, Session.AUTO_ACKNOWLEDGE), queue,
                    ids.size())) {
                got.add(message.getJMSMessageID());
            }
        }
        assertEquals(ids, got);
        assertEquals(List.of(), clients.drain(queue));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void messagesWithOneIdAreDeliveredAndAcknowledgedApart(boolean failsOver) throws Exception {
        ActiveMQConnection sender = clients.connect();
        String queue = Clients.name();
        for (String text : List.of("left", "taken", "left too")) {
            send(sender, queue, "ID:h:1:2:3", text);
        }
        try (Connection connection = (failsOver ? Clients.failingOver(gateway.openWirePort()) : clients).connect()) {
            Session session = connection.createSession(false, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
            List<Message> got = List.of(Jms.receive(consumer), Jms.receive(consumer), Jms.receive(consumer));
            got.get(1).acknowledge();
        }
        assertEquals(List.of("left", "left too"), clients.drain(queue));
    }
}
