package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.ibm.mq.jms.MQConnectionFactory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import javax.jms.Connection;
import javax.jms.JMSContext;
import javax.jms.Session;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("core")
class ConnectionsTest extends WithGateway {
    private static final int FAP_LEVEL_OFFSET = 4;
    private static final int CONVERSATIONS_OFFSET = 128;
    private static final int PRODUCT_OFFSET = 148;

    @Override
    String mqsc() {
        return "DEFINE CHANNEL(EAGER.UNSHARED) CHLTYPE(SVRCONN) HBINT(1) SHARECNV(0)\n"
                + "DEFINE CHANNEL(EAGER) CHLTYPE(SVRCONN) HBINT(1)";
    }

    @Test
    void theClientUnderTestIsTheVersionThatWasAskedFor() throws Exception {
        String expected = "MQJM" + System.getProperty("ibm.client.version").replaceAll("\\b(\\d)\\b", "0$1");
        try (Relay relay = Relay.to(gateway.port())) {
            relay.connect().close();
            ByteBuffer offer = Segment.recorded(relay, Direction.TO_SERVER, Segment.INITIAL_DATA).get(0).body();
            assertEquals(expected.replace(".", ""), UTF_8.decode(offer.slice(PRODUCT_OFFSET, 12)).toString());
        }
    }

    @Test
    void theClientAcceptsFapLevel12WithSharedConversations() throws Exception {
        try (Relay relay = Relay.to(gateway.port()); Connection watched = relay.connect()) {
            Jms.send(watched.createSession(), QUEUE, "one");
            Jms.send(watched.createSession(), QUEUE, "two");
            for (Direction direction : Direction.values()) {
                List<Segment> offers = Segment.recorded(relay, direction, Segment.INITIAL_DATA);
                ByteBuffer agreed = offers.get(offers.size() - 1).body();
                assertEquals(12, agreed.get(FAP_LEVEL_OFFSET), direction.name());
                assertEquals(10, agreed.getInt(CONVERSATIONS_OFFSET), direction.name());
            }
            List<Segment> puts = Segment.recorded(relay, Direction.TO_SERVER, Segment.MQPUT);
            assertEquals(2, puts.stream().map(Segment::conversation).distinct().count());
            assertEquals(1, relay.connections());
        }
    }

    @Test
    void aClientMayGiveAPasswordAndLeaveOutTheQueueManager() throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setQueueManager("");
        try (JMSContext context = factory.createContext("app", "a password")) {
            context.createProducer().send(context.createQueue(QUEUE), "hello");
        }
        assertEquals(List.of("hello"), drain(QUEUE));
    }

    @Test
    void sessionsBeyondOneSocketKeepTheirWorkApart() throws Exception {
        List<String> texts = numbered(14);
        try (Relay relay = Relay.to(gateway.port()); Connection watched = relay.connect()) {
            List<Session> sessions = new ArrayList<>();
            for (String text : texts) {
                Session work = watched.createSession(Session.SESSION_TRANSACTED);
                Jms.send(work, QUEUE, text);
                sessions.add(work);
            }
            assertEquals(2, relay.connections());
            for (int index = 0; index < texts.size(); index += 2) {
                sessions.get(index).rollback();
                sessions.get(index + 1).commit();
                assertEquals(List.of(texts.get(index + 1)), drain(QUEUE));
            }
        }
    }

    @Test
    void anOrderlyDisconnectionIsNotLoggedAsAProblem() throws Exception {
        for (String text : numbered(15)) {
            try (Connection brief = gateway.connect()) {
                Jms.send(brief.createSession(), QUEUE, text);
            }
        }
        assertEquals(numbered(15), drain(QUEUE));
        assertEquals(List.of(), gateway.logLines("WARN"));
    }

    @Test
    void heartbeatsKeepAnIdleClientAndASilentOneIsDropped() throws Exception {
        Jms.send(session, QUEUE, "held");
        try (Relay idleLink = Relay.to(gateway.port()); Relay silentLink = Relay.to(gateway.port());
                Connection idle = idleLink.connect("EAGER")) {
            Session idleWork = idle.createSession(Session.SESSION_TRANSACTED);
            Jms.send(idleWork, OTHER_QUEUE, "patient");
            Connection silent = silentLink.connect("EAGER");
            Jms.receive(silent.createSession(Session.SESSION_TRANSACTED), QUEUE);
            silentLink.stall();

            // The message returns only when the gateway gives up, and by then the other has idled for longer.
            assertEquals("held", Jms.receive(session, QUEUE).getBody(String.class));
            gateway.awaitLog("WARN");
            assertFalse(Segment.recorded(idleLink, Direction.TO_CLIENT, Segment.HEARTBEAT).isEmpty());
            idleWork.commit();
            assertEquals(List.of("patient"), drain(OTHER_QUEUE));
            silentLink.cut();
            Jms.abandon(silent);
        }
    }

    @Test
    void heartbeatsKeepALongWaitAliveWithoutSharing() throws Exception {
        try (Connection unshared = gateway.connect("EAGER.UNSHARED")) {
            // The client gives up after five silent seconds.
            assertNull(consumer(unshared.createSession(false, Session.AUTO_ACKNOWLEDGE)).receive(7000));
        }
    }
}
