package mqgate.bench;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import javax.jms.Destination;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Threads;

/** The rate of quick consumers, with and without a slow one beside them. */
final class SlowConsumer {
    private static final int QUICK = 2;
    private static final int SLOW_MILLIS = 100;
    private static final int AHEAD_MAX = 2000;

    private SlowConsumer() {
    }

    private enum Third { NONE, SLOW, QUICK }

    private record Result(double quickRate, long missedBySlow) {
    }

    static void run(Options options) throws Exception {
        Table.start("Messages a second to " + QUICK + " quick consumers", "", "Alone", "Beside a slow one", "Ratio",
                "Beside a third quick one", "Never reached the slow one");
        try (Gateway gateway = Gateway.start("", Load.MQSC)) {
            for (boolean isTopic : List.of(false, true)) {
                // Any third subscriber costs a third copy. On a queue, a quick one would only share the messages.
                List<Third> thirds = isTopic ? List.of(Third.values()) : List.of(Third.NONE, Third.SLOW);
                List<List<Result>> results = Window.inTurn(options, thirds,
                        (third, seconds) -> measure(gateway, isTopic, third, seconds));
                List<Figures> rates = results.stream().map(own -> Figures.of(own, Result::quickRate)).toList();
                Table.row(isTopic ? "Topic" : "Queue", rates.subList(0, 2),
                        Figures.format(rates.get(1).over(rates.get(0))) + "x", isTopic ? rates.get(2) : "",
                        isTopic ? Figures.of(results.get(1), Result::missedBySlow) : "");
            }
        }
    }

    private static Result measure(Gateway gateway, boolean isTopic, Third third, double seconds)
            throws Exception {
        boolean hasThird = third != Third.NONE;
        int copies = isTopic ? QUICK : 1;
        Tally tally = new Tally(Tally.KIB, copies);
        Semaphore credit = new Semaphore(AHEAD_MAX * copies);
        LongAdder quick = new LongAdder();
        AtomicLong slow = new AtomicLong();
        CountDownLatch hurry = new CountDownLatch(1);
        try (Clients clients = new Clients(Clients.Kind.openWire(gateway.openWirePort()))) {
            Session session = clients.session();
            Destination destination = isTopic ? session.createTopic(Load.QUEUE) : session.createQueue(Load.QUEUE);
            for (int count = 0; count < QUICK; count++) {
                clients.consume(clients.session().createConsumer(destination), tally, message -> {
                    quick.increment();
                    credit.release();
                    tally.receive(message);
                });
            }
            if (hasThird) {
                clients.consume(clients.session().createConsumer(destination), tally, message -> {
                    hurry.await(third == Third.SLOW ? SLOW_MILLIS : 0, TimeUnit.MILLISECONDS);
                    slow.incrementAndGet();
                    if (!isTopic) {
                        credit.release();
                        tally.receive(message);
                    }
                });
            }
            MessageProducer producer = Clients.producer(session, destination, false);
            long start = System.nanoTime();
            Future<Long> sending = Threads.inBackground(() -> Window.repeat(seconds, List.of(() -> {
                credit.acquire(copies);
                producer.send(tally.next(session));
            })));
            // The clock ends this window, since the slow consumer may have stopped the producer.
            Thread.sleep((long) (seconds * 1000));
            double rate = quick.sum() * 1e9 / (System.nanoTime() - start);
            hurry.countDown();
            long sent = Await.result(sending);
            tally.awaitAll();
            for (long before = -1; hasThird && isTopic && slow.get() < sent && slow.get() > before;) {
                before = slow.get();
                Thread.sleep(10 * SLOW_MILLIS);
            }
            return new Result(rate, sent - slow.get());
        }
    }
}
