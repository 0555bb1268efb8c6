package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.Topic;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** JMS on channels that share no socket. With SHARECNV(0) IBM's client falls back to the calls of MQ 6. */
class ChannelSharingTest extends WithGateway {
    @Override
    String mqsc() {
        return """
                DEFINE CHANNEL(SHARING.0) CHLTYPE(SVRCONN) SHARECNV(0)
                DEFINE CHANNEL(SHARING.1) CHLTYPE(SVRCONN) SHARECNV(1)
                """;
    }

    @Tag("core")
    @ParameterizedTest
    @ValueSource(strings = {"SHARING.0", "SHARING.1"})
    void queuesWork(String channel) throws Exception {
        try (Connection own = gateway.connect(channel)) {
            Session work = own.createSession(true, Session.SESSION_TRANSACTED);
            String large = "x".repeat(100_000);
            Message marked = work.createTextMessage("marked");
            marked.setIntProperty("n", 7);
            Jms.send(work, QUEUE, large);
            Jms.send(work, QUEUE, marked);
            work.commit();
            assertEquals(List.of(large, "marked"), Jms.texts(Jms.browse(work, QUEUE)));
            MessageConsumer picky = work.createConsumer(work.createQueue(QUEUE), "n = 7");
            assertEquals(List.of("marked"), Jms.texts(Jms.drain(picky)));
            work.rollback();
            assertEquals(List.of(large, "marked"), Jms.texts(Jms.drain(work, QUEUE)));
            work.commit();

            TemporaryQueue temporary = work.createTemporaryQueue();
            CompletableFuture<Message> heard = new CompletableFuture<>();
            own.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(temporary)
                    .setMessageListener(heard::complete);
            work.createProducer(temporary).send(work.createTextMessage("reply"));
            work.commit();
            assertEquals(List.of("reply"), Jms.texts(List.of(Await.result(heard))));
        }
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void topicsWorkWithOneConversationToASocket() throws Exception {
        try (Relay relay = Relay.to(gateway.port()); Connection own = relay.connect("SHARING.1")) {
            Topic topic = session.createTopic("dev/news");
            MessageConsumer subscriber = own.createSession().createConsumer(topic);
            own.createSession().createProducer(topic).send(session.createTextMessage("news"));
            assertEquals("news", Jms.receive(subscriber).getBody(String.class));
            assertEquals(3, relay.connections());
        }
    }

    @Test
    void topicsAreRefusedWithoutSharing() throws Exception {
        try (Connection own = gateway.connect("SHARING.0")) {
            Session old = own.createSession(false, Session.AUTO_ACKNOWLEDGE);
            assertReason(CMQC.MQRC_UNKNOWN_OBJECT_NAME, () -> old.createConsumer(old.createTopic("dev/news")));
        }
    }
}
