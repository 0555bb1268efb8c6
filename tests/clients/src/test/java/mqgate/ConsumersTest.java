package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.function.IntSupplier;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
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
    private static final int REQUEST_MESSAGES = 0x0E;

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

    private static Future<Message> startWaiting(Relay relay, MessageConsumer consumer) {
        IntSupplier requests = () -> Segment.recorded(relay, Direction.TO_SERVER, REQUEST_MESSAGES).size();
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
