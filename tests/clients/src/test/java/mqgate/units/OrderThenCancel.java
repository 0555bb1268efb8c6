package mqgate.units;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import mqgate.support.Await;
import mqgate.support.Threads;

/** Two producers send a book order and its cancellation in one unit, to ten slow consumers that sometimes fail. */
public final class OrderThenCancel {
    private static final int UNITS = 1000;
    private static final int CONSUMERS = 10;
    private static final List<String> STEPS = List.of("order", "cancel");

    /** For each unit, how many of its steps have been processed. */
    private final AtomicIntegerArray progress = new AtomicIntegerArray(UNITS);
    private final AtomicInteger processed = new AtomicInteger();
    private final AtomicInteger rollbacks = new AtomicInteger();
    private final AtomicInteger busy = new AtomicInteger();
    private final AtomicInteger busiest = new AtomicInteger();
    private final Queue<String> faults = new ConcurrentLinkedQueue<>();

    /** How a client puts a message into a unit, before it is sent. */
    public interface Joining {
        void join(MessageProducer producer, Message message, String unit) throws JMSException;
    }

    private OrderThenCancel() {
    }

    /** The connection must be started. Half of the consumers are listeners, and half receive. */
    public static void check(Connection connection, Destination queue, Joining joining) throws JMSException {
        new OrderThenCancel().run(connection, queue, joining);
    }

    private void run(Connection connection, Destination queue, Joining joining) throws JMSException {
        List<Future<?>> receivers = new ArrayList<>();
        List<Session> sessions = new ArrayList<>();
        for (int number = 0; number < CONSUMERS; number++) {
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            sessions.add(session);
            MessageConsumer consumer = session.createConsumer(queue);
            Random random = new Random(number);
            if (number % 2 == 0) {
                consumer.setMessageListener(message -> process(session, message, random));
            } else {
                receivers.add(Threads.inBackground(() -> {
                    while (!isOver()) {
                        process(session, consumer.receive(100), random);
                    }
                    return null;
                }));
            }
        }
        send(connection, queue, joining);
        Await.until("all are processed", this::isOver);
        receivers.forEach(Await::result);
        for (Session session : sessions) {
            session.close();
        }
        assertEquals(List.of(), List.copyOf(faults));
        assertTrue(rollbacks.get() > 0, "some units must fail");
    }

    private boolean isOver() {
        return processed.get() == 2 * UNITS || !faults.isEmpty();
    }

    private static void send(Connection connection, Destination queue, Joining joining) throws JMSException {
        try (Session shop = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
                Session desk = connection.createSession(false, Session.AUTO_ACKNOWLEDGE)) {
            List<MessageProducer> producers = List.of(shop.createProducer(queue), desk.createProducer(queue));
            // A cancellation is the more urgent, which must not help it.
            producers.get(1).setPriority(9);
            for (int unit = 0; unit < UNITS; unit++) {
                for (int step = 0; step < STEPS.size(); step++) {
                    Message message = shop.createTextMessage(STEPS.get(step) + " " + unit);
                    joining.join(producers.get(step), message, "book " + unit);
                    producers.get(step).send(message);
                }
            }
        }
    }

    private void process(Session session, Message message, Random random) {
        if (message == null) {
            return;
        }
        try {
            String[] words = ((TextMessage) message).getText().split(" ");
            int unit = Integer.parseInt(words[1]);
            if (progress.get(unit) != STEPS.indexOf(words[0])) {
                faults.add(words[0] + " " + unit + " came after " + progress.get(unit) + " steps");
            }
            busiest.accumulateAndGet(busy.incrementAndGet(), Math::max);
            // On a slow disk, messages come too far apart to overlap by chance.
            Await.until("another unit is processed beside the first", () -> busiest.get() > 1);
            LockSupport.parkNanos(random.nextInt(8_000_000));
            busy.decrementAndGet();
            if (random.nextInt(10) == 0) {
                rollbacks.incrementAndGet();
                session.rollback();
            } else {
                progress.incrementAndGet(unit);
                session.commit();
                processed.incrementAndGet();
            }
        } catch (JMSException failure) {
            faults.add(failure.toString());
        }
    }
}
