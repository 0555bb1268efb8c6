package mqgate.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TransactionRolledBackException;

/**
 * Three busy sessions of one reconnecting connection: a plain producer, a transacted one, and one that moves their
 * messages to a second queue. Each repeats what has failed, so a call that was done but not answered shows as a double.
 */
public final class Load {
    private static final String FROM = "DEV.QUEUE.1";
    private static final String TO = "DEV.QUEUE.2";
    private static final int STRIDE = 20;

    private final AtomicInteger plain = new AtomicInteger();
    private final AtomicInteger transacted = new AtomicInteger();
    private final AtomicInteger moved = new AtomicInteger();
    private final List<Future<?>> tasks = new ArrayList<>();
    private volatile boolean producing = true;
    private volatile boolean moving = true;

    private interface Step {
        void run() throws JMSException;
    }

    private Load() {
    }

    /** Stops the gateway with SIGTERM and starts it again, and checks that every message arrives once and in order. */
    public static void carryAcrossRestart(Connection connection, Gateway gateway) throws Exception {
        Load load = new Load();
        try {
            load.run(connection, gateway);
        } finally {
            load.producing = false;
            load.moving = false;
        }
        try (Connection reader = gateway.connect()) {
            List<String> texts = Jms.texts(Jms.browse(reader.createSession(), TO));
            assertSequence("plain ", load.plain.get(), texts);
            assertSequence("transacted ", load.transacted.get(), texts);
            assertEquals(List.of(), Jms.browse(reader.createSession(), FROM));
        }
    }

    private void run(Connection connection, Gateway gateway) throws JMSException {
        produce(connection.createSession(false, Session.AUTO_ACKNOWLEDGE), "plain ", plain);
        produce(connection.createSession(true, Session.SESSION_TRANSACTED), "transacted ", transacted);
        move(connection.createSession(true, Session.SESSION_TRANSACTED));
        awaitProgress();
        assertEquals(0, gateway.terminate());
        assertTrue(gateway.logLines("stop_timeout").isEmpty(), "the stop has waited for its deadline");
        gateway.restart();
        awaitProgress();
        producing = false;
        tasks.subList(0, 2).forEach(Await::result);
        await("all are moved", () -> moved.get() >= plain.get() + transacted.get());
        moving = false;
        Await.result(tasks.get(2));
    }

    private void awaitProgress() {
        for (AtomicInteger count : List.of(plain, transacted, moved)) {
            int goal = count.get() + STRIDE;
            await("every session makes progress", () -> count.get() >= goal);
        }
    }

    private void await(String what, Await.Condition condition) {
        Await.until(what, () -> {
            tasks.stream().filter(Future::isDone).forEach(Await::result);
            return condition.holds();
        });
    }

    private void produce(Session session, String prefix, AtomicInteger count) throws JMSException {
        MessageProducer producer = session.createProducer(session.createQueue(FROM));
        repeat(session, () -> producing, () -> {
            // A queue that is full would stand in for the stop.
            if (plain.get() + transacted.get() - moved.get() > 10 * STRIDE) {
                LockSupport.parkNanos(1_000_000);
                return;
            }
            producer.send(session.createTextMessage(prefix + count.get()));
            if (session.getTransacted()) {
                session.commit();
            }
            count.incrementAndGet();
        });
    }

    private void move(Session session) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue(FROM));
        MessageProducer producer = session.createProducer(session.createQueue(TO));
        repeat(session, () -> moving, () -> {
            Message message = consumer.receive(100);
            if (message != null) {
                producer.send(session.createTextMessage(Jms.texts(List.of(message)).get(0)));
                session.commit();
                moved.incrementAndGet();
            }
        });
    }

    private void repeat(Session session, Await.Condition goesOn, Step step) {
        tasks.add(Threads.inBackground(() -> {
            while (goesOn.holds()) {
                try {
                    step.run();
                } catch (JMSException failure) {
                    if (!isUndone(failure)) {
                        throw failure;
                    }
                    if (session.getTransacted()) {
                        session.rollback();
                    }
                }
            }
            return null;
        }));
    }

    /** ActiveMQ's client dooms a transaction that has received a message before the connection broke. */
    private static boolean isUndone(JMSException failure) {
        return failure instanceof TransactionRolledBackException
                || "transaction marked rollback only".equals(failure.getMessage())
                || Jms.reason(failure) == CMQC.MQRC_CALL_INTERRUPTED;
    }

    private static void assertSequence(String prefix, int count, List<String> texts) {
        assertEquals(IntStream.range(0, count).mapToObj(number -> prefix + number).toList(),
                texts.stream().filter(text -> text.startsWith(prefix)).toList());
    }
}
