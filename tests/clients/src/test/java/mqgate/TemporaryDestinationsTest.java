package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.TemporaryTopic;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TemporaryDestinationsTest extends WithGateway {
    @Test
    @Tag("core")
    void oneFlagIsEnoughForARequestAndItsReply(@TempDir Path directory) throws Exception {
        int port = Ports.free();
        Child run = Child.start("mqgate", directory,
                Map.of("MQGATE_LISTEN_MQ", Ports.HOST + ":" + port, "MQGATE_LISTEN_HTTP", Ports.HOST + ":0",
                        "MQGATE_LISTEN_OPENWIRE", Ports.HOST + ":0"),
                List.of(Gateway.binary().toString(), "serve", "--queue", "ORDERS.IN"));
        run.awaitReady(() -> run.log().contains("INFO ready"));
        Endpoint fresh = () -> port;
        try (Connection client = fresh.connect(); Connection server = fresh.connect()) {
            Session asking = client.createSession();
            Message request = asking.createTextMessage("order");
            request.setJMSReplyTo(asking.createTemporaryQueue());
            Jms.send(asking, "ORDERS.IN", request);

            Session answering = server.createSession();
            Destination replyTo = Jms.receive(answering, "ORDERS.IN").getJMSReplyTo();
            answering.createProducer(replyTo).send(answering.createTextMessage("accepted"));
            assertEquals("accepted", Jms.receive(asking.createConsumer(request.getJMSReplyTo())).getBody(String.class));
            assertReason(CMQC.MQRC_UNKNOWN_OBJECT_NAME, () -> Jms.send(asking, "ORDERS.TYPO", "lost"));
        } finally {
            run.kill();
        }
    }

    @Test
    @Tag("core")
    void aTemporaryQueueOutlivesItsSessionAndEndsWithItsConnection() throws Exception {
        String name;
        try (Connection owner = gateway.connect()) {
            try (Session first = owner.createSession()) {
                name = first.createTemporaryQueue().getQueueName();
            }
            sendFleeting(name);
            assertEquals(1, Jms.browse(session, name).size());
        }
        assertReason(CMQC.MQRC_UNKNOWN_OBJECT_NAME, () -> sendFleeting(name));
    }

    @Test
    void aTemporaryQueueEndsWhenDeletedOrCutOffOrAtARestart() throws Exception {
        TemporaryQueue deleted = session.createTemporaryQueue();
        String name = deleted.getQueueName();
        sendFleeting(name);
        deleted.delete();
        assertFalse(exists(name));

        try (Relay relay = Relay.to(gateway.port())) {
            Connection owner = relay.connect();
            String cutOff = owner.createSession().createTemporaryQueue().getQueueName();
            assertTrue(exists(cutOff));
            relay.cut();
            Await.until("the queue has gone", () -> !exists(cutOff));
            Jms.abandon(owner);
        }

        String lost = session.createTemporaryQueue().getQueueName();
        crashAndConnect();
        assertFalse(exists(lost));
    }

    @Test
    void aTemporaryTopicCarriesRepliesAndLeavesNothingBehind() throws Exception {
        String name;
        try (Connection owner = gateway.connect()) {
            Session own = owner.createSession();
            TemporaryTopic topic = own.createTemporaryTopic();
            name = topic.getTopicName();
            assertNotEquals(name, session.createTemporaryTopic().getTopicName());
            MessageConsumer subscriber = own.createConsumer(topic);
            Message request = own.createMessage();
            request.setJMSReplyTo(topic);
            Jms.send(own, QUEUE, request);
            MessageProducer replies = session.createProducer(Jms.receive(session, QUEUE).getJMSReplyTo());
            replies.send(session.createTextMessage("reply"));
            replies.send(session.createTextMessage("unread"));
            assertEquals("reply", Jms.receive(subscriber).getBody(String.class));
        }
        assertNull(session.createConsumer(session.createTopic(name)).receiveNoWait());
    }

    private boolean exists(String queue) {
        try {
            sendFleeting(queue);
            return true;
        } catch (JMSException refusal) {
            assertTrue(Set.of(CMQC.MQRC_UNKNOWN_OBJECT_NAME, CMQC.MQRC_Q_DELETED).contains(Jms.reason(refusal)));
            return false;
        }
    }

    /** A temporary queue takes no persistent message. */
    private void sendFleeting(String queue) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(queue))) {
            producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
            producer.send(session.createMessage());
        }
    }
}
