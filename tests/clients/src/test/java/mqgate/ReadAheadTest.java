package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.jms.MQDestination;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntPredicate;
import java.util.function.IntSupplier;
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
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import mqgate.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReadAheadTest extends WithGateway {
    private static final int COUNT = 600;

    @Tag("core")
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void oneRequestBringsManyMessages(boolean listens) throws Exception {
        send(COUNT, number -> false);
        try (Relay relay = Relay.to(gateway.port()); Connection watched = relay.connect()) {
            MessageConsumer consumer = readingAhead(watched);
            CompletableFuture<Void> counted = new CompletableFuture<>();
            List<Message> taken = new CopyOnWriteArrayList<>();
            if (listens) {
                consumer.setMessageListener(message -> {
                    counted.join();
                    taken.add(message);
                });
            } else {
                taken.add(Jms.receive(consumer));
            }
            IntSupplier pushed = () -> Segment.recorded(relay, Direction.TO_CLIENT, Segment.ASYNC_MESSAGE).size();
            Await.until("many have come while the application has the first", () -> pushed.getAsInt() > 100);
            int requests = Segment.recorded(relay, Direction.TO_SERVER, Segment.REQUEST_MESSAGES).size();
            boolean isBounded = pushed.getAsInt() < COUNT;
            counted.complete(null);
            assertTrue(requests < 5, requests + " requests");
            assertTrue(isBounded, "more came than the client has room for");
            while (!listens && taken.size() < COUNT) {
                taken.add(Jms.receive(consumer));
            }
            Await.until("all have come", () -> taken.size() >= COUNT);
            assertEquals(numbered(COUNT), Jms.texts(taken));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void persistentMessagesKeepTheirPlaceAmongTheOthers(boolean listens) throws Exception {
        send(COUNT, number -> number % 37 < 2 || number % 200 == 199);
        try (Connection own = gateway.connect()) {
            assertEquals(numbered(COUNT), take(readingAhead(own), listens, COUNT));
        }
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void aPersistentMessageThatWasNotReceivedSurvivesACrash() throws Exception {
        send(12, number -> number % 4 == 3);
        assertEquals(numbered(6), take(readingAhead(connection), false, 6));
        crashAndConnect();
        assertEquals(List.of("message 7", "message 11"), drain(QUEUE));
    }

    @Test
    void aPersistentMessageThatAListenerHasNotHeardSurvivesACrash() throws Exception {
        send(12, number -> number % 4 == 3);
        AtomicInteger heard = new AtomicInteger();
        CompletableFuture<Void> crashed = new CompletableFuture<>();
        readingAhead(connection).setMessageListener(message -> {
            if (heard.incrementAndGet() == 7) {
                crashed.join();
            }
        });
        Await.until("the listener has the message before a persistent one", () -> heard.get() == 7);
        gateway.kill();
        crashed.complete(null);
        crashAndConnect();
        assertEquals(List.of("message 7", "message 11"), drain(QUEUE));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void messagesThatArriveMeanwhileComeInOrder(boolean listens) throws Exception {
        try (Connection own = gateway.connect()) {
            MessageConsumer consumer = readingAhead(own);
            assertNull(consumer.receive(1));
            Future<List<String>> taken = Threads.inBackground(() -> take(consumer, listens, COUNT));
            send(COUNT, number -> number % 50 == 9);
            assertEquals(numbered(COUNT), Await.result(taken));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPersistentMessageComesToAConsumerThatHasRunDry(boolean listens) throws Exception {
        // With the larger counts the client's buffer runs dry just after it has asked for more.
        for (int count : new int[] {0, 1, 180, 196, 197}) {
            try (Connection own = gateway.connect()) {
                MessageConsumer consumer = readingAhead(own);
                if (count == 0) {
                    assertNull(consumer.receive(1));
                }
                send(count, number -> false);
                List<Message> taken = new CopyOnWriteArrayList<>();
                Future<?> taking = Threads.inBackground(() -> take(consumer, listens, count + 1, taken));
                Await.until("the buffer is empty", () -> taken.size() == count);
                Jms.send(session, QUEUE, "message " + count);
                assertEquals(numbered(count + 1), Await.result(taking));
            }
        }
    }

    @Test
    void aPersistentMessageIsLeftToOthersUntilTheApplicationAsks() throws Exception {
        try (Connection own = gateway.connect()) {
            MessageConsumer consumer = readingAhead(own);
            assertNull(consumer.receive(1));
            Jms.send(session, QUEUE, "for another");
            assertEquals("for another", Jms.receive(session, QUEUE).getBody(String.class));
            assertNull(consumer.receiveNoWait());
            assertNull(consumer.receive(1));
            Jms.send(session, QUEUE, "message 0");
            assertEquals(numbered(1), take(consumer, true, 1));
        }
    }

    @Test
    void aListenerThatHasReadAheadLetsAnotherOfItsSessionHaveATurn() throws Exception {
        try (Connection own = gateway.connectionFactory().createConnection()) {
            Session shared = own.createSession();
            List<Message> heard = new CopyOnWriteArrayList<>();
            readingAhead(shared).setMessageListener(heard::add);
            shared.createConsumer(shared.createQueue(OTHER_QUEUE)).setMessageListener(heard::add);
            send(190, number -> false);
            own.start();
            Await.until("the first queue is empty", () -> heard.size() == 190);
            Jms.send(session, OTHER_QUEUE, "other");
            Await.until("the other listener has heard", () -> heard.size() == 191);
            assertEquals("other", heard.get(190).getBody(String.class));
        }
    }

    private void send(int count, IntPredicate isPersistent) throws JMSException {
        try (MessageProducer producer = producer(session)) {
            for (int number = 0; number < count; number++) {
                producer.setDeliveryMode(
                        isPersistent.test(number) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
                producer.send(session.createTextMessage("message " + number));
            }
        }
    }

    private static MessageConsumer readingAhead(Connection owner) throws JMSException {
        return readingAhead(owner.createSession());
    }

    private static MessageConsumer readingAhead(Session own) throws JMSException {
        MQDestination queue = (MQDestination) own.createQueue(QUEUE);
        queue.setReadAheadAllowed(WMQConstants.WMQ_READ_AHEAD_ALLOWED_ENABLED);
        return own.createConsumer(queue);
    }

    private static List<String> take(MessageConsumer consumer, boolean listens, int count) throws JMSException {
        return take(consumer, listens, count, new CopyOnWriteArrayList<>());
    }

    private static List<String> take(MessageConsumer consumer, boolean listens, int count, List<Message> taken)
            throws JMSException {
        if (listens) {
            consumer.setMessageListener(taken::add);
            Await.until(count + " messages are heard", () -> taken.size() >= count);
        }
        while (taken.size() < count) {
            taken.add(Jms.receive(consumer));
        }
        return Jms.texts(taken);
    }
}
