package mqgate.bench;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import mqgate.support.Jms;

/** Traffic that any JMS client can bring to any broker. A window ends when all that was sent has been received. */
sealed interface Load {
    String QUEUE = "BENCH";
    String REPLIES = "BENCH.REPLIES.";
    int PAIRS_MAX = 16;
    /** The queues, for mqgate, whose default depth is below what producers may be ahead. */
    String MQSC = "DEFINE QLOCAL(" + QUEUE + ") MAXDEPTH(999999999)\n" + IntStream.range(0, PAIRS_MAX)
            .mapToObj(pair -> "DEFINE QLOCAL(" + REPLIES + pair + ")\n").collect(Collectors.joining());

    Window run(Clients.Kind kind, ProcessHandle server, double seconds) throws Exception;

    boolean isPersistent();

    /** Sends, receives and commits, for each message or round trip. */
    double calls();

    /** Producers and as many consumers on one queue. A batch above 1 is a transaction on both sides, for one pair. */
    record OneWay(int pairs, boolean isPersistent, int batch) implements Load {
        private static final int AHEAD_MAX = 10_000;

        @Override
        public Window run(Clients.Kind kind, ProcessHandle server, double seconds) throws Exception {
            Tally tally = new Tally(Tally.KIB);
            Semaphore credit = new Semaphore(AHEAD_MAX);
            Window window;
            try (Clients clients = new Clients(kind)) {
                List<Window.Step> producers = new ArrayList<>();
                for (int pair = 0; pair < pairs; pair++) {
                    consume(clients, tally, credit);
                    producers.add(produce(clients.session(batch > 1), tally, credit));
                }
                window = Window.of(server, () -> {
                    Window.repeat(seconds, producers);
                    tally.awaitAll();
                    return tally.sent();
                });
            }
            tally.check();
            Clients.checkEmpty(kind, QUEUE);
            return window;
        }

        private Window.Step produce(Session session, Tally tally, Semaphore credit) throws Exception {
            MessageProducer producer = Clients.producer(session, session.createQueue(QUEUE), isPersistent);
            return () -> {
                credit.acquire(batch);
                for (int count = 0; count < batch; count++) {
                    producer.send(tally.next(session));
                }
                if (batch > 1) {
                    session.commit();
                }
            };
        }

        private void consume(Clients clients, Tally tally, Semaphore credit) throws Exception {
            Session session = clients.session(batch > 1);
            AtomicLong count = new AtomicLong();
            clients.consume(session.createConsumer(session.createQueue(QUEUE)), tally, message -> {
                if (count.incrementAndGet() % batch == 0) {
                    if (batch > 1) {
                        session.commit();
                    }
                    credit.release(batch);
                }
                tally.receive(message);
            });
        }

        @Override
        public double calls() {
            return batch > 1 ? 2 + 2.0 / batch : 2;
        }
    }

    /** Requesters that each wait for the echo on a queue of their own, and as many responders on one queue. */
    record RoundTrips(int pairs, boolean isPersistent, int size) implements Load {
        @Override
        public Window run(Clients.Kind kind, ProcessHandle server, double seconds) throws Exception {
            Tally tally = new Tally(size);
            List<Long> nanos = Collections.synchronizedList(new ArrayList<>());
            Window window;
            try (Clients clients = new Clients(kind)) {
                List<Window.Step> requesters = new ArrayList<>();
                for (int pair = 0; pair < pairs; pair++) {
                    respond(clients, tally);
                    requesters.add(request(clients.session(), REPLIES + pair, tally, nanos));
                }
                window = Window.of(server, () -> {
                    Window.repeat(seconds, requesters);
                    return tally.sent();
                });
            }
            tally.check();
            Clients.checkEmpty(kind, QUEUE);
            Collections.sort(nanos);
            return window.withP99(nanos.get((int) Math.ceil(nanos.size() * 0.99) - 1) / 1e3);
        }

        private Window.Step request(Session session, String replyQueue, Tally tally, List<Long> nanos)
                throws Exception {
            MessageProducer producer = Clients.producer(session, session.createQueue(QUEUE), isPersistent);
            Queue replies = session.createQueue(replyQueue);
            MessageConsumer consumer = session.createConsumer(replies);
            return () -> {
                Message request = tally.next(session);
                request.setJMSReplyTo(replies);
                long start = System.nanoTime();
                producer.send(request);
                Message reply = Jms.receive(consumer);
                nanos.add(System.nanoTime() - start);
                tally.receive(reply);
            };
        }

        private void respond(Clients clients, Tally tally) throws Exception {
            Session session = clients.session();
            // IBM's client would open and close the queue for each send of a producer without a destination.
            List<MessageProducer> producers = new ArrayList<>();
            for (int pair = 0; pair < pairs; pair++) {
                producers.add(Clients.producer(session, session.createQueue(REPLIES + pair), isPersistent));
            }
            clients.consume(session.createConsumer(session.createQueue(QUEUE)), tally, request -> {
                Message reply = Tally.message(session, Tally.body(request));
                reply.setJMSCorrelationID(request.getJMSMessageID());
                String replyTo = ((Queue) request.getJMSReplyTo()).getQueueName();
                producers.get(Integer.parseInt(replyTo.substring(replyTo.lastIndexOf('.') + 1))).send(reply);
            });
        }

        @Override
        public double calls() {
            return 4;
        }
    }
}
