package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.function.IntSupplier;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import mqgate.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("core")
class ConsumersTest extends WithGateway {
    private final List<Message> heard = new CopyOnWriteArrayList<>();

    @Test
    void aListenerHearsOldAndNewMessagesInOrder() throws Exception {
        List<String> sent = numbered(100);
        Jms.send(session, QUEUE, sent.subList(0, 50).toArray(String[]::new));
        MessageConsumer consumer = listen();
        Jms.send(session, QUEUE, sent.subList(50, 100).toArray(String[]::new));
        awaitHeard(100);
        consumer.close();
        assertEquals(sent, Jms.texts(heard));
        assertEquals(List.of(), drain(QUEUE));
    }

    @Test
    void listenersShareAQueueWithoutRepeats() throws Exception {
        List<MessageConsumer> consumers = List.of(listen(), listen(), listen());
        Jms.send(session, QUEUE, numbered(90).toArray(String[]::new));
        awaitHeard(90);
        for (MessageConsumer consumer : consumers) {
            consumer.close();
        }
        assertEquals(numbered(90).stream().sorted().toList(), Jms.texts(heard).stream().sorted().toList());
    }

    @Test
    void aStoppedConnectionLeavesMessagesOnTheQueueUntilItStarts() throws Exception {
        listen();
        connection.stop();
        Jms.send(session, QUEUE, "held");
        assertEquals("held", new String(data(get(open(QUEUE), CMQC.MQGMO_NO_PROPERTIES)), UTF_8));
        Jms.send(session, QUEUE, "resumed");
        connection.start();
        awaitHeard(1);
        assertEquals(List.of("resumed"), Jms.texts(heard));
    }

    @Test
    void aListenerThatThrowsGetsTheMessageAgain() throws Exception {
        consumer(connection.createSession()).setMessageListener(message -> {
            heard.add(message);
            if (heard.size() == 1) {
                throw new IllegalStateException("the first attempt fails on purpose");
            }
        });
        Jms.send(session, QUEUE, "again");
        awaitHeard(2);
        assertEquals(List.of("again", "again"), Jms.texts(heard));
        assertEquals(2, heard.get(1).getIntProperty("JMSXDeliveryCount"));
    }

    @Test
    void aWaitingReceiveEndsWithAMessageOrWhenItsConsumerCloses() throws Exception {
        try (Relay relay = Relay.to(gateway.port()); Connection watched = relay.connect()) {
            MessageConsumer consumer = consumer(watched.createSession());
            Future<Message> woken = startWaiting(relay, consumer);
            Jms.send(session, QUEUE, "wake up");
            assertEquals("wake up", Await.result(woken).getBody(String.class));

            Future<Message> ended = startWaiting(relay, consumer);
            consumer.close();
            assertNull(Await.result(ended));
            Jms.send(session, QUEUE, "for another");
            assertEquals(List.of("for another"), drain(QUEUE));
        }
    }

    @Test
    void aWaitingReceiveEndsWithAStopOrWithItsSessionOrConnection() throws Exception {
        try (Relay relay = Relay.to(gateway.port())) {
            Connection watched = relay.connect();
            Session own = watched.createSession();
            MessageConsumer consumer = consumer(own);
            Future<Message> paused = startWaiting(relay, consumer);
            watched.stop();
            assertNull(Await.result(paused));
            Jms.send(session, QUEUE, "while stopped");
            assertEquals(List.of("while stopped"), Jms.texts(Jms.browse(session, QUEUE)));
            watched.start();
            assertEquals("while stopped", Jms.receive(consumer).getBody(String.class));

            Future<Message> ended = startWaiting(relay, consumer);
            own.close();
            assertNull(Await.result(ended));
            ended = startWaiting(relay, consumer(watched.createSession()));
            watched.close();
            assertNull(Await.result(ended));
        }
    }

    @Test
    void twoListenersOfOneSessionNeverCommitEachOthersMessage() throws Exception {
        connection.stop();
        Jms.send(session, QUEUE, numbered(10).toArray(String[]::new));
        Jms.send(session, OTHER_QUEUE, numbered(10).toArray(String[]::new));
        Session shared = connection.createSession();
        CompletableFuture<Void> crashed = new CompletableFuture<>();
        for (String queue : List.of(QUEUE, OTHER_QUEUE)) {
            shared.createConsumer(shared.createQueue(queue)).setMessageListener(message -> {
                heard.add(message);
                if (heard.size() == 6) {
                    crashed.join();
                }
            });
        }
        connection.start();
        awaitHeard(6);
        gateway.kill();
        crashed.complete(null);
        crashAndConnect();
        assertEquals(20 - 5, drain(QUEUE).size() + drain(OTHER_QUEUE).size(), "only five listener calls returned");
    }

    @Test
    void whatAListenerHasHeardCanBeCommittedAfterItIsClosed() throws Exception {
        Session work = transacted();
        MessageConsumer consumer = consumer(work);
        consumer.setMessageListener(heard::add);
        Jms.send(session, QUEUE, "heard");
        awaitHeard(1);
        consumer.close();
        connection.stop();
        work.commit();
        connection.start();
        assertEquals(List.of(), drain(QUEUE));
    }

    private static Future<Message> startWaiting(Relay relay, MessageConsumer consumer) {
        IntSupplier requests = () -> Segment.recorded(relay, Direction.TO_SERVER, Segment.REQUEST_MESSAGES).size();
        int before = requests.getAsInt();
        Future<Message> receive = Threads.inBackground(consumer::receive);
        Await.until("the client has asked for a message", () -> requests.getAsInt() > before);
        return receive;
    }

    private MessageConsumer listen() throws JMSException {
        MessageConsumer consumer = consumer(connection.createSession());
        consumer.setMessageListener(heard::add);
        return consumer;
    }

    private void awaitHeard(int count) {
        Await.until(count + " messages are heard", () -> heard.size() >= count);
    }
}
