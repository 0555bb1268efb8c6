package mqgate;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Reports;
import mqgate.support.Threads;
import org.junit.jupiter.api.Test;

/**
 * Kills the gateway again and again while producers fill a queue and a consumer moves its messages to another.
 * The seed fixes after how much work each kill comes; -Dseed=N tries others.
 */
class CrashTest {
    private static final long SEED = Long.getLong("seed", 1414);
    private static final int KILLS = 12;
    private static final int UNITS_PER_KILL_MAX = 200;
    private static final int BODY_MAX = 8000;
    private static final String MQSC = """
            DEFINE QLOCAL(INBOX) MAXDEPTH(999999)
            DEFINE QLOCAL(MOVED) LIKE(INBOX)
            DEFINE QLOCAL(REPORTS) LIKE(INBOX)
            ALTER QMGR MAXUMSGS(999999)
            """;

    private final Semaphore progress = new Semaphore(0);
    private final List<Worker> producers = List.of(new Worker("plain1", 1), new Worker("plain2", 1),
            new Worker("batch1", 3), new Worker("batch2", 7));
    private final Worker mover = new Worker("mover", 4);
    private volatile boolean killing;

    /** Writes one message of a unit. */
    private interface Step {
        Message next() throws JMSException;
    }

    /** Sends numbered units of a fixed size, each acknowledged as a whole, and never repeats one that is in doubt. */
    private final class Worker {
        private final String name;
        private final int unitSize;
        private final Set<Integer> acknowledged = new HashSet<>();
        private int units;

        Worker(String name, int unitSize) {
            this.name = name;
            this.unitSize = unitSize;
        }

        Session openSession(Connection connection) throws JMSException {
            return connection.createSession(unitSize == 1 ? Session.AUTO_ACKNOWLEDGE : Session.SESSION_TRANSACTED);
        }

        Future<Void> runUntilKilled(Session session, String queue, Step step) throws JMSException {
            MessageProducer producer = session.createProducer(session.createQueue(queue));
            return Threads.inBackground(() -> {
                try {
                    while (true) {
                        sendUnit(session, producer, step);
                    }
                } catch (JMSException failure) {
                    if (!killing) {
                        throw failure;
                    }
                    return null;
                }
            });
        }

        private void sendUnit(Session session, MessageProducer producer, Step step) throws JMSException {
            int unit = units++;
            for (int part = 0; part < unitSize; part++) {
                Message message = step.next();
                message.setIntProperty(name, unit * unitSize + part);
                producer.send(message);
            }
            if (session.getTransacted()) {
                session.commit();
            }
            acknowledged.add(unit);
            progress.release();
        }

        /** Every acknowledged unit is there, and whatever is there is whole, single and in order. */
        void assertKept(List<Message> messages) throws JMSException {
            List<Integer> found = new ArrayList<>();
            for (Message message : messages) {
                if (message.propertyExists(name)) {
                    found.add(message.getIntProperty(name));
                }
            }
            Set<Integer> expectedUnits = new TreeSet<>(acknowledged);
            found.forEach(number -> expectedUnits.add(number / unitSize));
            List<Integer> expected = expectedUnits.stream()
                    .flatMap(unit -> IntStream.range(unit * unitSize, (unit + 1) * unitSize).boxed()).toList();
            assertFalse(acknowledged.isEmpty(), name + " did no work");
            assertIterableEquals(expected, found, name);
        }
    }

    @Test
    void acknowledgedWorkSurvivesKillsOnceInOrderAndWithItsReports() throws Exception {
        Random random = new Random(SEED);
        try (Gateway gateway = Gateway.start("", MQSC)) {
            for (int kill = 0; kill < KILLS; kill++) {
                killUnderLoad(gateway, random);
                gateway.restart();
            }
            try (Connection connection = gateway.connect()) {
                assertNothingLostOrRepeated(connection.createSession(Session.SESSION_TRANSACTED));
            }
        }
    }

    private void killUnderLoad(Gateway gateway, Random random) throws Exception {
        killing = false;
        List<Connection> connections = new ArrayList<>();
        List<Future<Void>> load = new ArrayList<>();
        for (Worker producer : producers) {
            connections.add(gateway.connect());
            load.add(startProducing(producer, connections.get(connections.size() - 1), new Random(random.nextLong())));
        }
        connections.add(gateway.connect());
        load.add(startMoving(connections.get(connections.size() - 1)));

        progress.drainPermits();
        boolean busy = progress.tryAcquire(1 + random.nextInt(UNITS_PER_KILL_MAX), Await.DEADLINE.toSeconds(), SECONDS);
        LockSupport.parkNanos(random.nextInt(2_000_000));
        killing = true;
        gateway.kill();
        load.forEach(Await::result);
        connections.forEach(Jms::abandon);
        assertTrue(busy, "the load came to a stop");
    }

    private Future<Void> startProducing(Worker producer, Connection connection, Random random) throws JMSException {
        Session session = producer.openSession(connection);
        Reports reports = new Reports(session, "REPORTS");
        return producer.runUntilKilled(session, "INBOX",
                () -> reports.request(session.createTextMessage(body(random.nextInt(BODY_MAX)))));
    }

    private Future<Void> startMoving(Connection connection) throws JMSException {
        Session session = mover.openSession(connection);
        MessageConsumer consumer = session.createConsumer(session.createQueue("INBOX"));
        return mover.runUntilKilled(session, "MOVED", () -> {
            Message original = consumer.receive();
            if (original == null) {
                throw new JMSException("the consumer was closed");
            }
            Message copy = session.createTextMessage(original.getBody(String.class));
            copy.setStringProperty("original", original.getJMSMessageID());
            for (Worker producer : producers) {
                if (original.propertyExists(producer.name)) {
                    copy.setIntProperty(producer.name, original.getIntProperty(producer.name));
                }
            }
            return copy;
        });
    }

    private void assertNothingLostOrRepeated(Session session) throws JMSException {
        List<Message> moved = Jms.browse(session, "MOVED");
        List<Message> all = new ArrayList<>(moved);
        all.addAll(Jms.browse(session, "INBOX"));
        mover.assertKept(moved);
        for (Worker producer : producers) {
            producer.assertKept(all);
        }
        for (String text : Jms.texts(all)) {
            assertEquals(body(Integer.parseInt(text.substring(0, text.indexOf(' ')))), text);
        }
        Reports reports = new Reports(session, "REPORTS");
        assertIterableEquals(originalIds(all), reports.coas().stream().sorted().toList(), "one COA each");
        assertIterableEquals(originalIds(moved), reports.cods().stream().sorted().toList(), "one COD for each move");
    }

    private static List<String> originalIds(List<Message> messages) throws JMSException {
        List<String> ids = new ArrayList<>();
        for (Message message : messages) {
            ids.add(Objects.requireNonNullElse(message.getStringProperty("original"), message.getJMSMessageID()));
        }
        return ids.stream().sorted().toList();
    }

    /** A text that begins with the number from which it can be made again. */
    private static String body(int size) {
        return size + " " + HexFormat.of().formatHex(WithGateway.randomBytes(size / 2));
    }
}
