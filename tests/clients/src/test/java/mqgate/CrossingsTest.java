package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Segment;
import mqgate.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages that cross the end of a receive or the start of a listener, in a chosen order. */
class CrossingsTest extends WithGateway {
    private static final int WAIT_MILLIS = 300;
    /** Lets a step reach the server. If it is too short, another order is tested, with the same outcome. */
    private static final int STEP_MILLIS = 50;

    @ParameterizedTest
    @ValueSource(strings = {"send close", "close send", "close timeout send", "timeout close send",
        "timeout send close", "send timeout close", "send close timeout", "stop timeout send", "send stop timeout"})
    void aCommitTakesOnlyWhatWasReceived(String steps) throws Exception {
        List<Message> seen = new ArrayList<>();
        try (Relay relay = Relay.to(gateway.port()); Connection link = relay.connect()) {
            Session work = link.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = consumer(work);
            relay.stall(Relay.Direction.TO_CLIENT);
            Future<Message> receive = Threads.inBackground(() -> receiveUnlessClosed(consumer));
            List<Future<?>> ends = new ArrayList<>();
            for (String step : steps.split(" ")) {
                Thread.sleep(STEP_MILLIS);
                switch (step) {
                    case "send" -> Jms.send(session, QUEUE, "a");
                    case "timeout" -> Thread.sleep(WAIT_MILLIS);
                    default -> ends.add(Threads.inBackground(() -> {
                        (step.equals("close") ? consumer : (AutoCloseable) link::stop).close();
                        return null;
                    }));
                }
            }
            Thread.sleep(STEP_MILLIS);
            relay.resume();
            ends.forEach(Await::result);
            link.start();
            seen.add(Await.result(receive));
            work.commit();
        }
        seen.removeIf(message -> message == null);
        seen.addAll(Jms.drain(session, QUEUE));
        assertEquals(List.of("a"), Jms.texts(seen));
    }

    /** The client is known to miss a message only as it reconnects, so its close is edited to say that it has. */
    private static void denyReceiptInCloses(Relay relay) {
        int lastReceivedOffset = 4;
        relay.edit(chunk -> Segment.split(chunk.bytes()).stream()
                .filter(segment -> segment.type() == Segment.MQCLOSE)
                .forEach(close -> close.body().putInt(lastReceivedOffset, 0)));
    }

    @Test
    void aUnitsMessageThatCrossesAListenersCloseStaysOnItsQueue() throws Exception {
        Message message = session.createTextMessage("a");
        message.setStringProperty("BEA_UnitOfOrder", "unit");
        try (Relay relay = Relay.to(gateway.port()); Connection link = relay.connect();
                MessageProducer producer = session.createProducer(session.createQueue(QUEUE))) {
            producer.send(message, DeliveryMode.NON_PERSISTENT, Message.DEFAULT_PRIORITY, 0);
            denyReceiptInCloses(relay);
            MessageConsumer consumer = consumer(link.createSession());
            CompletableFuture<Void> closed = new CompletableFuture<>();
            consumer.setMessageListener(heard -> {
                Jms.abandon(consumer);
                closed.complete(null);
            });
            Await.result(closed);
        }
        assertEquals(List.of("a"), drain(QUEUE));
    }

    @Test
    void aMessageThatCrossesACloseBesideOtherWorkFailsTheCommit() throws Exception {
        try (Relay relay = Relay.to(gateway.port()); Connection link = relay.connect()) {
            Session work = link.createSession(Session.SESSION_TRANSACTED);
            Jms.send(work, REPLY_QUEUE, "other work");
            Jms.send(session, QUEUE, "a");
            MessageConsumer consumer = consumer(work);
            Jms.receive(consumer);
            denyReceiptInCloses(relay);
            consumer.close();
            assertEquals(2003, Jms.reason(assertThrows(JMSException.class, work::commit)));
            assertEquals(List.of("a"), drain(QUEUE));
            Jms.send(work, REPLY_QUEUE, "next");
            work.commit();
        }
        assertEquals(List.of("next"), drain(REPLY_QUEUE));
    }

    /** A start revives the listener's old request, and the client's new one can cross the answer to that. */
    @Test
    void aRestartedListenerIsSentOneMessageAtATime() throws Exception {
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        try (Connection link = gateway.connectionFactory().createConnection()) {
            Session work = link.createSession(Session.SESSION_TRANSACTED);
            consumer(work).setMessageListener(message -> {
                try {
                    String text = message.getBody(String.class);
                    if (text.equals("b") && !message.getJMSRedelivered()) {
                        work.rollback();
                    } else {
                        work.commit();
                    }
                    seen.add(text);
                } catch (JMSException failure) {
                    seen.add(failure.toString());
                }
            });
            for (int round = 0; round < 150; round++) {
                Jms.send(session, QUEUE, "a", "b");
                link.start();
                for (String expected : List.of("a", "b", "b")) {
                    assertEquals(expected, seen.poll(Await.DEADLINE.toSeconds(), TimeUnit.SECONDS), "round " + round);
                }
                link.stop();
            }
        }
    }

    private static Message receiveUnlessClosed(MessageConsumer consumer) throws Exception {
        try {
            return consumer.receive(WAIT_MILLIS);
        } catch (javax.jms.IllegalStateException closedFirst) {
            return null;
        }
    }
}
