package mqgate.cluster;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import mqgate.cluster.History.Item;
import mqgate.cluster.History.Outcome;
import mqgate.cluster.History.Receipt;
import mqgate.cluster.History.Sending;
import mqgate.cluster.History.Taking;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Threads;

/**
 * For each member and each client, a producer and a consumer that prefer that member and record a history.
 * Each of their connections uses either local transactions or XA.
 */
final class Traffic implements AutoCloseable {
    static final String QUEUE = "WORK";
    private static final String WITNESSES = "WITNESSES";
    static final String TOML = """
            [queues.WORK]
            distributed = true
            forward_delay = '200ms'
            max_depth = 1000000
            [queues.WITNESSES]
            max_depth = 1000000
            """;
    private static final int UNITS_PER_PRODUCER = 8;
    private static final int BATCH_MAX = 6;
    private static final int BACKLOG_MAX = 1000;
    private static final int ONE_ROLLBACK_IN = 25;
    private static final int PAUSE_MILLIS = 20;

    private final Cluster cluster;
    private final int restMillis;
    private final List<Worker> producers = new ArrayList<>();
    private final List<Worker> consumers = new ArrayList<>();
    private final Collection<Sending> sendings = new ConcurrentLinkedQueue<>();
    private final Collection<Taking> takings = new ConcurrentLinkedQueue<>();
    private final AtomicInteger acknowledged = new AtomicInteger();
    private final AtomicInteger consumed = new AtomicInteger();
    private volatile int round;
    private volatile boolean isClosed;

    /** A producer rests for up to that long after each transaction. */
    Traffic(Cluster cluster, Random seeds, int restMillis) {
        this.cluster = cluster;
        this.restMillis = restMillis;
        for (Member home : cluster.members()) {
            for (Client client : Client.values()) {
                producers.add(new Producer(client, home, seeds.nextLong()));
                consumers.add(new Consumer(client, home, seeds.nextLong()));
            }
        }
        workers().forEach(worker -> worker.task = Threads.inBackground(worker::run));
    }

    private List<Worker> workers() {
        List<Worker> all = new ArrayList<>(producers);
        all.addAll(consumers);
        return all;
    }

    int acknowledged() {
        return acknowledged.get();
    }

    /** Waits until that many more messages have been consumed. */
    void awaitProgress(int count) {
        int target = consumed.get() + count;
        Await.until(count + " more messages are consumed", () -> {
            workers().stream().filter(worker -> worker.task.isDone()).forEach(worker -> Await.result(worker.task));
            return consumed.get() >= target;
        });
    }

    /** Sends the clients back to the members that they prefer, so that the next fault meets some. */
    void spread() {
        round++;
        Await.until("the clients have connected anew", () -> workers().stream().allMatch(it -> it.joined == round));
    }

    /** For a healthy cluster: lets the consumers empty the queue. */
    History finish() throws JMSException {
        stop(producers);
        Await.until("the consumers have caught up", this::hasCaughtUp);
        stop(consumers);
        try (Connection connection = Client.ACTIVEMQ.connect(cluster.members())) {
            Session session = connection.createSession(false, Session.DUPS_OK_ACKNOWLEDGE);
            // That queue is not distributed, so this comes last.
            Jms.send(session, WITNESSES, "end");
            MessageConsumer reader = session.createConsumer(session.createQueue(WITNESSES));
            List<String> witnesses = new ArrayList<>();
            for (String id = text(Jms.receive(reader)); !id.equals("end"); id = text(Jms.receive(reader))) {
                witnesses.add(id);
            }
            return new History(List.copyOf(sendings), List.copyOf(takings), witnesses);
        }
    }

    private boolean hasCaughtUp() {
        if (!consumers.stream().allMatch(consumer -> consumer.idlePolls > 2)) {
            return false;
        } else if (cluster.depths(QUEUE).equals(List.of(0, 0, 0))) {
            return true;
        }
        // ActiveMQ's client holds on to what a resumed branch has rolled back.
        consumers.forEach(consumer -> consumer.idlePolls = 0);
        round++;
        return false;
    }

    private static void stop(List<Worker> workers) {
        workers.forEach(worker -> worker.isStopping = true);
        workers.forEach(worker -> Await.result(worker.task));
    }

    private static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    @Override
    public void close() {
        isClosed = true;
        workers().forEach(worker -> worker.isStopping = true);
    }

    private abstract class Worker {
        final Client client;
        final String name;
        final Random random;
        Session session;
        Transactions transactions;
        volatile int idlePolls;
        private final List<Member> hosts;
        private final Transactions.Global manager = new Transactions.Global();
        private Future<Void> task;
        private volatile int joined = -1;
        private volatile boolean isStopping;

        Worker(Client client, Member home, long seed) {
            this.client = client;
            name = client + "-" + home;
            random = new Random(seed);
            hosts = cluster.startingWith(home);
        }

        abstract void open() throws JMSException;

        abstract void transact() throws JMSException, XAException, InterruptedException;

        private Void run() throws InterruptedException {
            while (!isStopping || !(manager.isFinished() || isClosed)) {
                Connection connection = null;
                try {
                    int current = round;
                    if (!manager.isFinished() || random.nextBoolean()) {
                        connection = client.xaFactory(hosts).createXAConnection();
                        connection.start();
                        XASession own = ((XAConnection) connection).createXASession();
                        session = own;
                        transactions = manager.on(own.getXAResource());
                    } else {
                        connection = client.connect(hosts);
                        session = connection.createSession(true, Session.SESSION_TRANSACTED);
                        transactions = new Transactions.Local(session);
                    }
                    open();
                    joined = current;
                    while (!isStopping && current == round) {
                        transactOrRecover();
                    }
                } catch (JMSException | XAException broken) {
                    Thread.sleep(PAUSE_MILLIS);
                } finally {
                    if (connection != null) {
                        Jms.abandon(connection);
                    }
                }
            }
            return null;
        }

        /** An application of IBM's client connects again. ActiveMQ's client does that, and its session goes on. */
        private void transactOrRecover() throws JMSException, XAException, InterruptedException {
            try {
                transact();
            } catch (JMSException | XAException failure) {
                if (client == Client.IBM || !transactions.recover()) {
                    throw failure;
                }
            }
        }

        void end() throws JMSException, XAException {
            if (random.nextInt(ONE_ROLLBACK_IN) == 0) {
                transactions.rollBack();
            } else {
                transactions.commit();
            }
        }
    }

    private final class Producer extends Worker {
        private MessageProducer producer;
        private int number;

        Producer(Client client, Member home, long seed) {
            super(client, home, seed);
        }

        @Override
        void open() throws JMSException {
            producer = session.createProducer(session.createQueue(QUEUE));
        }

        @Override
        void transact() throws JMSException, XAException, InterruptedException {
            if (acknowledged.get() - consumed.get() > BACKLOG_MAX) {
                Thread.sleep(PAUSE_MILLIS);
                return;
            }
            transactions.begin();
            List<Item> items = new ArrayList<>();
            try {
                for (int left = 1 + random.nextInt(BATCH_MAX); left > 0; left--) {
                    Item item = new Item(name + "-" + random.nextInt(UNITS_PER_PRODUCER), ++number);
                    Message message = session.createTextMessage(item.toString());
                    message.setStringProperty(client.property("UnitOfOrder"), item.unit());
                    items.add(item);
                    producer.send(message);
                    if (left == 2) {
                        transactions.rejoin();
                    }
                }
                end();
            } finally {
                sendings.add(new Sending(items, transactions.outcome));
                acknowledged.addAndGet(transactions.outcome == Outcome.COMMITTED ? items.size() : 0);
            }
            Thread.sleep(random.nextInt(restMillis));
        }
    }

    private final class Consumer extends Worker {
        private static final int POLL_MILLIS = 200;

        private MessageConsumer consumer;
        private MessageProducer witness;
        private int number;

        Consumer(Client client, Member home, long seed) {
            super(client, home, seed);
        }

        @Override
        void open() throws JMSException {
            consumer = session.createConsumer(session.createQueue(QUEUE));
            witness = session.createProducer(session.createQueue(WITNESSES));
        }

        @Override
        void transact() throws JMSException, XAException {
            transactions.begin();
            Message message = consumer.receive(POLL_MILLIS);
            idlePolls = message == null ? idlePolls + 1 : 0;
            if (message == null) {
                transactions.dismiss();
                return;
            }
            String id = name + "#" + ++number;
            List<Receipt> receipts = new ArrayList<>();
            long endTime = Long.MAX_VALUE;
            try {
                for (int left = random.nextInt(BATCH_MAX); message != null; left--) {
                    receipts.add(new Receipt(Item.parse(text(message)), System.nanoTime(),
                            message.getJMSRedelivered()));
                    message = left > 0 ? consumer.receive(PAUSE_MILLIS) : null;
                }
                if (random.nextBoolean()) {
                    transactions.rejoin();
                }
                witness.send(session.createTextMessage(id));
                endTime = System.nanoTime();
                end();
            } finally {
                takings.add(new Taking(id, receipts, endTime, transactions.outcome));
                consumed.addAndGet(transactions.outcome == Outcome.COMMITTED ? receipts.size() : 0);
            }
        }
    }
}
