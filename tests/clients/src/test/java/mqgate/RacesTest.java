package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQQueue;
import com.ibm.mq.jms.MQDestination;
import com.ibm.msg.client.wmq.WMQConstants;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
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
import mqgate.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Polls, stops, closes, rollbacks and cuts cross deliveries. The seed fixes the choices, though not the timing. */
@Timeout(600)
class RacesTest extends WithGateway {
    private static final long SEED = Long.getLong("mqgate.seed", 1);
    private static final String RACES = "RACES";
    private static final int WORKERS = 4;
    private static final int BATCH_MAX = 150;

    private enum Mode { TRANSACTED, AUTOMATIC, READ_AHEAD }

    private enum Episode { POLLS, NO_WAIT, LISTENER, STOPPED_RECEIVE, CLOSED_RECEIVE }

    private final Map<String, Integer> events = new ConcurrentHashMap<>();
    private AtomicIntegerArray consumed;
    /** Counts the commits that a cut left without an answer. */
    private AtomicIntegerArray inDoubt;
    private volatile boolean isOver;

    @Override
    String mqsc() {
        return "DEFINE QLOCAL(RACES) MAXDEPTH(200000)";
    }

    @Test
    void transactionsLoseNothingAndCommitNothingTwice() throws Exception {
        race(Mode.TRANSACTED, Integer.getInteger("mqgate.races", 20_000));
        assertTrue(events.keySet().containsAll(List.of("cut", "rollback")), events::toString);
    }

    @Test
    void automaticAcknowledgementLosesAndRepeatsNothing() throws Exception {
        race(Mode.AUTOMATIC, 4000);
    }

    @Test
    void readAheadLosesAndRepeatsNothing() throws Exception {
        race(Mode.READ_AHEAD, 4000);
    }

    private void race(Mode mode, int count) throws Exception {
        consumed = new AtomicIntegerArray(count);
        inDoubt = new AtomicIntegerArray(count);
        MQQueue queue = open(RACES);
        List<Future<?>> workers = new ArrayList<>();
        for (int number = 0; number < WORKERS; number++) {
            workers.add(Threads.inBackground(new Worker(mode, new Random(SEED * WORKERS + number))::run));
        }
        try {
            produce(mode, count);
        } finally {
            isOver = true;
        }
        workers.forEach(Await::result);
        Await.until("the gateway has seen every consumer go", () -> queue.getOpenInputCount() == 1);
        List<Message> left = Jms.drain(session, RACES);
        for (Message message : left) {
            consumed.incrementAndGet(number(message));
        }

        String run = "seed " + SEED + ", " + left.size() + " left to the end, " + events;
        System.out.println(mode + ": " + run);
        assertEquals(List.of(), some(number -> consumed.get(number) + inDoubt.get(number) == 0), "lost; " + run);
        assertEquals(List.of(), some(number -> consumed.get(number) > 1), "consumed twice; " + run);
        Set.of(Episode.values()).forEach(episode -> assertTrue(events.containsKey(episode.name()), run));
    }

    private List<Integer> some(IntPredicate test) {
        return IntStream.range(0, consumed.length()).filter(test).limit(20).boxed().toList();
    }

    /** Sends in bursts and keeps the queue short, so that messages arrive while consumers wait. */
    private void produce(Mode mode, int count) throws Exception {
        Random random = new Random(SEED);
        Session sending = transacted();
        MQDestination destination = (MQDestination) sending.createQueue(RACES);
        destination.setPutAsyncAllowed(WMQConstants.WMQ_PUT_ASYNC_ALLOWED_ENABLED);
        MessageProducer producer = sending.createProducer(destination);
        MQQueue queue = open(RACES);
        for (int number = 0; number < count;) {
            int burst = 1 + random.nextInt(mode == Mode.TRANSACTED ? 4 * BATCH_MAX : 16);
            for (int end = Math.min(count, number + burst); number < end; number++) {
                // One in fifty outgrows the client's first buffer, and is pushed truncated at first.
                String padding = " ".repeat(random.nextInt(50) == 0 ? 5000 + random.nextInt(40_000) : 0);
                boolean isPersistent = random.nextInt(mode == Mode.READ_AHEAD ? 20 : 4) == 0;
                producer.send(sending.createTextMessage(number + padding),
                        isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT, 4, 0);
            }
            sending.commit();
            Await.until("the consumers have caught up", () -> queue.getCurrentDepth() < 2 * burst);
        }
        queue.close();
    }

    private static int number(Message message) throws JMSException {
        return Integer.parseInt(message.getBody(String.class).trim());
    }

    /** One application, which takes one episode after another and connects again after each cut. */
    private final class Worker {
        private final Mode mode;
        private final Random random;
        private final List<Integer> uncommitted = new ArrayList<>();
        private Connection link;
        private Session work;
        private MessageConsumer consumer;
        private boolean isCutComing;
        private volatile boolean isCut;
        private volatile JMSException listenerFailure;

        Worker(Mode mode, Random random) {
            this.mode = mode;
            this.random = random;
        }

        Void run() throws Exception {
            while (!isOver) {
                try (Relay relay = Relay.to(gateway.port())) {
                    isCut = false;
                    listenerFailure = null;
                    link = relay.connect();
                    work = link.createSession(
                            mode == Mode.TRANSACTED ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
                    consumer = newConsumer();
                    runUntilCut(relay);
                }
            }
            return null;
        }

        private void runUntilCut(Relay relay) throws Exception {
            try {
                while (!isOver && !isCut) {
                    isCutComing = mode == Mode.TRANSACTED && random.nextInt(20) == 0;
                    Future<?> cut = isCutComing ? soon(() -> {
                        isCut = true;
                        relay.cut();
                        count("cut");
                    }) : null;
                    play(Episode.values()[random.nextInt(Episode.values().length)]);
                    if (cut != null) {
                        Await.result(cut);
                    }
                }
                emptyBuffer();
                link.close();
            } catch (JMSException | AssertionError failure) {
                Jms.abandon(link);
                if (!isCut || failure.getCause() instanceof TimeoutException) {
                    throw failure;
                }
            } finally {
                uncommitted.clear();
            }
        }

        private MessageConsumer newConsumer() throws JMSException {
            MQDestination destination = (MQDestination) work.createQueue(RACES);
            if (mode == Mode.READ_AHEAD) {
                destination.setReadAheadAllowed(WMQConstants.WMQ_READ_AHEAD_ALLOWED_ENABLED);
            }
            return work.createConsumer(destination);
        }

        private void play(Episode episode) throws JMSException {
            count(episode.name());
            switch (episode) {
                case POLLS -> receive(() -> consumer.receive(1));
                case NO_WAIT -> receive(consumer::receiveNoWait);
                case LISTENER -> listen();
                case STOPPED_RECEIVE -> {
                    Future<?> stop = soon(() -> {
                        link.stop();
                        link.start();
                    });
                    receive(() -> consumer.receive(1 + random.nextInt(3)));
                    Await.result(stop);
                }
                case CLOSED_RECEIVE -> {
                    // A consumer that reads ahead discards its buffer when it is closed, by design.
                    if (mode != Mode.READ_AHEAD) {
                        closeDuringReceive();
                    }
                }
            }
            settle();
        }

        private void receive(Receive call) throws JMSException {
            for (int tries = 1 + random.nextInt(BATCH_MAX), misses = 0; tries > 0 && misses < 3; tries--) {
                misses += take(call.next()) ? 0 : 1;
            }
        }

        private void listen() throws JMSException {
            Random choices = new Random(random.nextLong());
            link.stop();
            consumer.setMessageListener(message -> {
                try {
                    take(message);
                    if (choices.nextInt(10) == 0) {
                        settle(choices);
                    }
                } catch (JMSException failure) {
                    listenerFailure = failure;
                }
            });
            for (int starts = 1 + random.nextInt(3); starts > 0; starts--) {
                link.start();
                LockSupport.parkNanos(random.nextInt(5_000_000));
                link.stop();
            }
            if (listenerFailure != null) {
                throw listenerFailure;
            }
            // A commit here would also take a message that the listener was sent and never given.
            if (random.nextBoolean()) {
                settle();
            }
            consumer.setMessageListener(null);
            link.start();
        }

        private void closeDuringReceive() throws JMSException {
            MessageConsumer closing = consumer;
            Future<?> close = soon(closing::close);
            try {
                // The client itself can miss a cut that falls into a close, and would then wait for ever.
                long wait = isCutComing || random.nextBoolean() ? 1 + random.nextInt(3) : 0;
                while (!close.isDone()) {
                    take(closing.receive(wait));
                }
            } catch (javax.jms.IllegalStateException closedBetweenCalls) {
                count("closed between receives");
            }
            Await.result(close);
            consumer = newConsumer();
        }

        private void emptyBuffer() throws JMSException {
            while (mode == Mode.READ_AHEAD && take(consumer.receive(200))) {
                count("received after the last send");
            }
        }

        private boolean take(Message message) throws JMSException {
            if (message != null && mode == Mode.TRANSACTED) {
                uncommitted.add(number(message));
            } else if (message != null) {
                consumed.incrementAndGet(number(message));
            }
            return message != null;
        }

        private void settle() throws JMSException {
            settle(random);
        }

        private void settle(Random choices) throws JMSException {
            List<Integer> numbers = List.copyOf(uncommitted);
            uncommitted.clear();
            if (mode == Mode.TRANSACTED && choices.nextInt(12) == 0) {
                count("rollback");
                work.rollback();
            } else if (mode == Mode.TRANSACTED) {
                numbers.forEach(inDoubt::incrementAndGet);
                work.commit();
                numbers.forEach(inDoubt::decrementAndGet);
                numbers.forEach(consumed::incrementAndGet);
            }
        }

        /** On another thread, within the next few milliseconds. */
        private Future<?> soon(Step step) {
            long delay = random.nextInt(4_000_000);
            return Threads.inBackground(() -> {
                LockSupport.parkNanos(delay);
                step.run();
                return null;
            });
        }

        private void count(String event) {
            events.merge(event, 1, Integer::sum);
        }
    }

    private interface Receive {
        Message next() throws JMSException;
    }

    private interface Step {
        void run() throws JMSException;
    }
}
