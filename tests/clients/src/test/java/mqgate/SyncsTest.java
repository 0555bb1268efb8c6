package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Gateway.Syncs;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import mqgate.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The gateway on a slow or failing disk, which strace imitates beneath the real journal. */
class SyncsTest {
    private static final Duration HOLD = Duration.ofSeconds(2);
    private static final String QUEUE = "DEV.QUEUE.1";
    private static final String FAST_QUEUE = "DEV.QUEUE.2";

    @ParameterizedTest
    @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.SESSION_TRANSACTED})
    void aHeldSyncDelaysTheAnswerAndTheDeliveryButNothingElse(int mode) throws Exception {
        String mqsc = "DEFINE CHANNEL(EAGER) CHLTYPE(SVRCONN) HBINT(1)";
        try (Gateway gateway = Gateway.start("", mqsc, Syncs.heldFor(HOLD)); Relay relay = Relay.to(gateway.port());
                Connection waiting = relay.connect("EAGER"); Connection other = gateway.connect()) {
            Session slow = waiting.createSession(mode);
            Session fast = other.createSession();
            IntSupplier heartbeats = () -> Segment.recorded(relay, Direction.TO_CLIENT, Segment.HEARTBEAT).size();
            AtomicInteger sent = new AtomicInteger();
            // A busy machine may keep the other traffic out of one hold, so there can be further rounds.
            Await.until("a heartbeat and a non-persistent message have passed during a hold", () -> {
                long syncsBefore = gateway.completedSyncs();
                int heartbeatsBefore = heartbeats.getAsInt();
                long start = System.nanoTime();
                BooleanSupplier held = () -> System.nanoTime() - start < HOLD.toNanos();
                Future<Boolean> answeredEarly = Threads.inBackground(() -> {
                    sendDurably(slow, "durable");
                    return held.getAsBoolean();
                });
                boolean othersWentOn = false;
                while (!answeredEarly.isDone()) {
                    // A heartbeat takes a second of silence, so the round trip after it falls inside the sync.
                    boolean afterHeartbeat = heartbeats.getAsInt() > heartbeatsBefore;
                    passNonPersistentMessage(fast);
                    int visible = Jms.browse(fast, QUEUE).size();
                    if (held.getAsBoolean()) {
                        assertEquals(sent.get(), visible, "a message is visible before its sync");
                        othersWentOn |= afterHeartbeat;
                    }
                }
                assertFalse(Await.result(answeredEarly), "the answer came before the sync could end");
                assertTrue(gateway.completedSyncs() > syncsBefore);
                assertEquals(sent.incrementAndGet(), Jms.browse(fast, QUEUE).size());
                return othersWentOn;
            });
        }
    }

    /** After some quick syncs, the gateway makes them on the thread that serves its sockets. */
    @Test
    void aQuickDiskThatSuddenlyHangsDelaysNoOtherTraffic() throws Exception {
        try (Gateway gateway = Gateway.start("", "", Syncs.heldFor(HOLD).oneIn(60));
                Connection waiting = gateway.connect(); Connection other = gateway.connect()) {
            Session slow = waiting.createSession();
            Session fast = other.createSession();
            Await.until("a non-persistent message has passed during a hold", () -> {
                Future<?> sending = Threads.inBackground(() -> {
                    sendDurably(slow, "durable");
                    return null;
                });
                try {
                    sending.get(HOLD.toMillis() / 4, TimeUnit.MILLISECONDS);
                    return false;
                } catch (TimeoutException held) {
                    passNonPersistentMessage(fast);
                    boolean isStillHeld = !sending.isDone();
                    Await.result(sending);
                    return isStillHeld;
                }
            });
        }
    }

    @ParameterizedTest
    @CsvSource({Session.AUTO_ACKNOWLEDGE + ", 10", Session.SESSION_TRANSACTED + ", 10",
        Session.AUTO_ACKNOWLEDGE + ", 60"})
    void aFailedSyncStopsTheGatewayWithoutAnAcknowledgement(int mode, int firstFailure) throws Exception {
        try (Gateway gateway = Gateway.start("", "", Syncs.failingFrom(firstFailure))) {
            Connection doomed = gateway.connect();
            Session session = doomed.createSession(mode);
            long syncsBefore = gateway.completedSyncs();
            List<String> texts = WithGateway.numbered(2 * firstFailure);
            List<String> acknowledged = new ArrayList<>();
            assertThrows(JMSException.class, () -> {
                for (String text : texts) {
                    sendDurably(session, text);
                    acknowledged.add(text);
                }
            });
            assertEquals(1, gateway.awaitExit());
            gateway.awaitLog("sync", "Input/output error");
            assertFalse(acknowledged.isEmpty());
            assertEquals(gateway.completedSyncs() - syncsBefore, acknowledged.size(), "one answer for each good sync");
            Jms.abandon(doomed);

            gateway.restart();
            try (Connection connection = gateway.connect()) {
                Session after = connection.createSession();
                List<String> found = new ArrayList<>(Jms.texts(Jms.drain(after, QUEUE)));
                // The message whose sync failed was never promised, and may or may not have reached the disk.
                found.remove(texts.get(acknowledged.size()));
                assertEquals(acknowledged, found);
            }
        }
    }

    private static void sendDurably(Session session, String text) throws JMSException {
        Jms.send(session, QUEUE, text);
        if (session.getTransacted()) {
            session.commit();
        }
    }

    private static void passNonPersistentMessage(Session session) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(FAST_QUEUE))) {
            producer.send(session.createTextMessage("fleeting"), DeliveryMode.NON_PERSISTENT, 4, 0);
        }
        assertEquals("fleeting", Jms.receive(session, FAST_QUEUE).getBody(String.class));
    }
}
