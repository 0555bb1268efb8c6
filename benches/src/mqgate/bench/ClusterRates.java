package mqgate.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.cluster.Client;
import mqgate.cluster.Cluster;
import mqgate.cluster.Member;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Postgres;
import mqgate.support.Threads;

/** A cluster's rates, what they cost the database, and the time of a takeover. See docs/cluster.md. */
final class ClusterRates {
    private static final int MESSAGE_SIZE = 1024;
    /** Divides among one, two and three members. */
    private static final int PAIRS = 18;
    private static final int UNITS_PER_PRODUCER = 16;
    private static final int STRANDED = 1000;
    private static final int TAKEOVERS_MAX = 5;
    private static final String TOML = """
            [queues]
            SPREAD = { distributed = true, max_depth = 999999999 }
            LOCAL = { distributed = true, max_depth = 999999999, prefer_local = true }
            """;
    private static final String MQSC = "ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) SHARECNV(1)";
    /** A session reports its statistics at most once a second. */
    private static final int STATISTICS_MILLIS = 1500;
    private static final String COUNTERS = """
            SELECT pg_snapshot_xmax(pg_current_snapshot()),
                (SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables),
                pg_current_wal_lsn() - '0/0'""";
    /** Linux counts a process's time in hundredths of a second. */
    private static final long MICROS_PER_TICK = 10_000;

    private final Cluster cluster;
    private final double seconds;
    private final AtomicLong received = new AtomicLong();

    private enum Load {
        UNKEYED("SPREAD"), LOCAL("LOCAL"), KEYED("SPREAD");

        private final String queue;

        Load(String queue) {
            this.queue = queue;
        }
    }

    private ClusterRates(Cluster cluster, double seconds) {
        this.cluster = cluster;
        this.seconds = seconds;
    }

    static void run(Options options) throws Exception {
        double seconds = options.seconds(10);
        Postgres postgres = Postgres.shared();
        System.out.printf("%s, %d cores, PostgreSQL %s on %s, %d producers and %<d consumers%n",
                Gateway.binary(), Runtime.getRuntime().availableProcessors(),
                postgres.query("postgres", "SHOW server_version"), Files.getFileStore(postgres.directory()).type(),
                PAIRS);
        System.out.println("\n| Members | Load | Messages | Messages/s | Transactions | Rows written | WAL bytes "
                + "| PostgreSQL CPU, us | Members' CPU, us | Client CPU, us |\n" + "| --- ".repeat(10) + "|");
        for (int size = 1; size <= 3; size++) {
            try (Cluster cluster = Cluster.plain(size, TOML, MQSC)) {
                // Unreported: the JVM compiles the client, and the sessions prepare their statements.
                new ClusterRates(cluster, size == 1 ? seconds : seconds / 5).exchange(Load.UNKEYED);
                for (Load load : Load.values()) {
                    System.out.println(new ClusterRates(cluster, seconds).exchange(load));
                }
            }
        }
        System.out.printf("%nFrom Transactions on, the figures are for one persistent message of %d bytes.%n%n"
                + "| Messages on the killed member | First received elsewhere, s | Last, s |%n| --- | --- | --- |%n",
                MESSAGE_SIZE);
        try (Cluster cluster = Cluster.plain(3, TOML, MQSC)) {
            for (int round = 0; round < Math.min(TAKEOVERS_MAX, seconds / 2); round++) {
                takeOver(cluster, cluster.members().get(round % 3), cluster.members().get((round + 1) % 3));
                cluster.heal();
            }
        }
    }

    /** Times from the first send until the last message has been received. Gives a row of the table. */
    private String exchange(Load load) throws Exception {
        List<Connection> connections = new ArrayList<>();
        AtomicBoolean isOver = new AtomicBoolean();
        try {
            CyclicBarrier go = new CyclicBarrier(PAIRS + 1);
            List<Future<Long>> producers = new ArrayList<>();
            List<Future<Void>> consumers = new ArrayList<>();
            for (Member member : cluster.members()) {
                connections.add(Client.IBM.connect(List.of(member)));
            }
            for (int pair = 0; pair < PAIRS; pair++) {
                Connection connection = connections.get(pair % connections.size());
                consumers.add(startConsumer(connection.createSession(), load, isOver));
                producers.add(startProducer(connection.createSession(), load, pair, go));
            }
            List<Long> workBefore = databaseWork();
            List<Long> cpuBefore = cpuMicros();
            long start = System.nanoTime();
            go.await();
            long sent = 0;
            for (Future<Long> producer : producers) {
                sent += producer.get();
            }
            while (received.get() < sent) {
                long sofar = received.get();
                Await.until("another message is received", () -> received.get() > sofar);
            }
            double rate = sent * 1e9 / (System.nanoTime() - start);
            List<Double> cpu = perMessage(cpuBefore, cpuMicros(), sent);
            isOver.set(true);
            List<Double> work = perMessage(workBefore, databaseWork(), sent);
            consumers.forEach(Await::result);
            cluster.awaitDepth(load.queue, 0);
            if (received.get() != sent) {
                throw new AssertionError("sent " + sent + " and received " + received);
            }
            return "| %d | %s | %d | %.0f | %.2f | %.1f | %.0f | %.0f | %.0f | %.0f |".formatted(connections.size(),
                    load.name().toLowerCase(Locale.ROOT), sent, rate, work.get(0), work.get(1), work.get(2),
                    cpu.get(0), cpu.get(1), cpu.get(2));
        } finally {
            connections.forEach(Jms::abandon);
        }
    }

    private Future<Long> startProducer(Session session, Load load, int pair, CyclicBarrier go) throws JMSException {
        MessageProducer producer = session.createProducer(session.createQueue(load.queue));
        BytesMessage message = payload(session);
        return Threads.inBackground(() -> {
            go.await();
            long end = System.nanoTime() + (long) (seconds * 1e9);
            long sent = 0;
            do {
                if (load == Load.KEYED) {
                    message.setStringProperty(Client.IBM.property("UnitOfOrder"),
                            pair + "." + sent % UNITS_PER_PRODUCER);
                }
                producer.send(message);
                sent++;
            } while (System.nanoTime() < end);
            return sent;
        });
    }

    private Future<Void> startConsumer(Session session, Load load, AtomicBoolean isOver) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue(load.queue));
        return Threads.inBackground(() -> {
            while (!isOver.get()) {
                if (consumer.receive(STATISTICS_MILLIS) instanceof BytesMessage message
                        && message.getBodyLength() == MESSAGE_SIZE) {
                    received.incrementAndGet();
                }
            }
            return null;
        });
    }

    /** Transactions that have written, rows inserted, updated or deleted, and bytes of WAL. */
    private List<Long> databaseWork() throws InterruptedException {
        Thread.sleep(STATISTICS_MILLIS);
        return Stream.of(cluster.query(COUNTERS).split("\\|")).map(Long::valueOf).toList();
    }

    /** Of PostgreSQL with all its processes, of the members, and of this JVM. */
    private List<Long> cpuMicros() {
        ProcessHandle server = cluster.postgres.process();
        return List.of(
                Stream.concat(Stream.of(server), server.children()).mapToLong(it -> cpuMicros(it, 4)).sum(),
                cluster.members().stream().mapToLong(it -> cpuMicros(it.gateway().process(), 2)).sum(),
                cpuMicros(ProcessHandle.current(), 2));
    }

    /** The first two fields are its own user and system time, and the next two those of its ended children. */
    private static long cpuMicros(ProcessHandle process, int fields) {
        try {
            String stat = Files.readString(Path.of("/proc", Long.toString(process.pid()), "stat"));
            return Stream.of(stat.substring(stat.lastIndexOf(')') + 2).split(" ")).skip(11).limit(fields)
                    .mapToLong(Long::parseLong).sum() * MICROS_PER_TICK;
        } catch (IOException ended) {
            return 0;
        }
    }

    private static List<Double> perMessage(List<Long> before, List<Long> after, long messages) {
        return IntStream.range(0, before.size()).mapToObj(it -> (after.get(it) - before.get(it)) / (double) messages)
                .toList();
    }

    /** The messages lie on the victim because its consumer, which takes none, is the only one. */
    private static void takeOver(Cluster cluster, Member victim, Member survivor) throws Exception {
        Connection doomed = Client.IBM.connect(List.of(victim));
        try (Connection connection = Client.IBM.connect(List.of(survivor))) {
            Session session = doomed.createSession(Session.SESSION_TRANSACTED);
            session.createConsumer(session.createQueue("LOCAL"));
            MessageProducer producer = session.createProducer(session.createQueue("LOCAL"));
            BytesMessage message = payload(session);
            Set<String> missing = new HashSet<>();
            while (missing.size() < STRANDED) {
                producer.send(message);
                missing.add(message.getJMSMessageID());
            }
            session.commit();
            Session reader = connection.createSession(Session.SESSION_TRANSACTED);
            MessageConsumer consumer = reader.createConsumer(reader.createQueue("LOCAL"));
            if (victim.depth("LOCAL") != STRANDED) {
                throw new AssertionError("the messages lie elsewhere: " + cluster.depths("LOCAL"));
            }
            long start = System.nanoTime();
            victim.gateway().kill();
            long first = 0;
            while (!missing.isEmpty()) {
                if (!missing.remove(Jms.receive(consumer).getJMSMessageID())) {
                    throw new AssertionError("a message came twice, or was never sent");
                }
                first = first == 0 ? System.nanoTime() : first;
            }
            System.out.printf("| %d | %.1f | %.1f |%n", STRANDED, (first - start) / 1e9,
                    (System.nanoTime() - start) / 1e9);
            reader.commit();
            cluster.awaitDepth("LOCAL", 0);
        } finally {
            Jms.abandon(doomed);
        }
    }

    private static BytesMessage payload(Session session) throws JMSException {
        byte[] bytes = new byte[MESSAGE_SIZE];
        new Random(0).nextBytes(bytes);
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(bytes);
        return message;
    }
}
