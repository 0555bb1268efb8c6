import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Threads;

/** Persistent messages through IBM's client, beside the sync rate of the same disk. See docs/performance.md. */
public final class Throughput {
    private static final int MESSAGE_SIZE = 1024;
    private static final int PROBE_BLOCKS = 8 * 1024;
    private static final List<Integer> PAIRS = List.of(1, 16);
    private static final int ROUNDS = 3;
    private static final String QUEUE = "BENCH";
    private static final String MQSC = """
            DEFINE QLOCAL(BENCH) MAXDEPTH(999999999)
            ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) SHARECNV(1)
            """;

    private final Gateway gateway;
    private final long nanos;

    private record Result(long messages, double seconds, Duration gatewayCpu, Duration clientCpu) {
    }

    private Throughput(Gateway gateway, double seconds) {
        this.gateway = gateway;
        nanos = (long) (seconds * 1e9);
    }

    public static void main(String[] arguments) throws Exception {
        Locale.setDefault(Locale.ROOT);
        try (Gateway gateway = Gateway.start("", MQSC)) {
            System.out.printf("%s, %d cores, %s, persistent messages of %d bytes%n%n", Gateway.binary(),
                    Runtime.getRuntime().availableProcessors(), Files.getFileStore(gateway.directory()).type(),
                    MESSAGE_SIZE);
            new Throughput(gateway, Double.parseDouble(arguments[0])).report();
        }
    }

    private void report() throws Exception {
        for (int pairs : PAIRS) {
            // Unreported: the JVM compiles the client meanwhile.
            exchange(pairs);
        }
        System.out.println("| Producers + consumers | Messages | Messages/s | Disk syncs/s | Messages/s to syncs/s "
                + "| mqgate CPU, us/message | Client CPU, us/message |\n" + "| --- ".repeat(7) + "|");
        for (int pairs : PAIRS) {
            for (int round = 0; round < ROUNDS; round++) {
                double syncRate = syncRate();
                Result result = exchange(pairs);
                double rate = result.messages() / result.seconds();
                System.out.printf("| %d + %d | %d | %.0f | %.0f | %.2f | %.0f | %.0f |%n", pairs, pairs,
                        result.messages(), rate, syncRate, rate / syncRate,
                        result.gatewayCpu().toNanos() / 1e3 / result.messages(),
                        result.clientCpu().toNanos() / 1e3 / result.messages());
            }
        }
    }

    /** Overwrites a zeroed file as the journal does, so that a sync has no metadata to write. */
    private double syncRate() throws IOException {
        Path path = gateway.directory().resolve("data/probe");
        try (FileChannel file = FileChannel.open(path, CREATE_NEW, WRITE)) {
            // Small writes: one large write can make the kernel cache, and later flush, the file in large pieces.
            for (int block = 0; block < PROBE_BLOCKS; block++) {
                file.write(ByteBuffer.allocate(MESSAGE_SIZE));
            }
            file.force(true);
            ByteBuffer block = ByteBuffer.allocateDirect(MESSAGE_SIZE).put(payload());
            long start = System.nanoTime();
            long syncs = 0;
            do {
                file.write(block.clear(), syncs++ % PROBE_BLOCKS * MESSAGE_SIZE);
                file.force(false);
            } while (System.nanoTime() - start < nanos / 4);
            return syncs * 1e9 / (System.nanoTime() - start);
        } finally {
            Files.deleteIfExists(path);
        }
    }

    /** Times from the first send until the last message has been received and acknowledged. */
    private Result exchange(int pairs) throws Exception {
        try (Connection connection = gateway.connect()) {
            CyclicBarrier go = new CyclicBarrier(pairs + 1);
            List<Future<Long>> producers = new ArrayList<>();
            List<Future<Long>> consumers = new ArrayList<>();
            for (int pair = 0; pair < pairs; pair++) {
                consumers.add(startConsumer(connection.createSession()));
                producers.add(startProducer(connection.createSession(), go));
            }
            Session control = connection.createSession();
            MessageProducer ends = control.createProducer(control.createQueue(QUEUE));
            Duration gatewayBefore = cpu(gateway.process());
            Duration clientBefore = cpu(ProcessHandle.current());
            long start = System.nanoTime();
            go.await();
            long sent = sum(producers);
            for (int pair = 0; pair < pairs; pair++) {
                ends.send(control.createMessage());
            }
            long received = sum(consumers);
            Result result = new Result(sent, (System.nanoTime() - start) / 1e9,
                    cpu(gateway.process()).minus(gatewayBefore), cpu(ProcessHandle.current()).minus(clientBefore));
            if (received != sent || !Jms.browse(control, QUEUE).isEmpty()) {
                throw new AssertionError("sent " + sent + " and received " + received + ", or some are left");
            }
            return result;
        }
    }

    private Future<Long> startProducer(Session session, CyclicBarrier go) throws JMSException {
        MessageProducer producer = session.createProducer(session.createQueue(QUEUE));
        producer.setDeliveryMode(DeliveryMode.PERSISTENT);
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(payload());
        return Threads.inBackground(() -> {
            go.await();
            long start = System.nanoTime();
            long sent = 0;
            do {
                producer.send(message);
                sent++;
            } while (System.nanoTime() - start < nanos);
            return sent;
        });
    }

    /** Counts messages of the right size, until one without a body comes. */
    private static Future<Long> startConsumer(Session session) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue(QUEUE));
        return Threads.inBackground(() -> {
            long received = 0;
            while (Jms.receive(consumer) instanceof BytesMessage message && message.getBodyLength() == MESSAGE_SIZE) {
                received++;
            }
            return received;
        });
    }

    private static long sum(List<Future<Long>> counts) throws Exception {
        long sum = 0;
        for (Future<Long> count : counts) {
            sum += count.get();
        }
        return sum;
    }

    private static Duration cpu(ProcessHandle process) {
        return process.info().totalCpuDuration().orElseThrow();
    }

    private static byte[] payload() {
        byte[] bytes = new byte[MESSAGE_SIZE];
        new Random(0).nextBytes(bytes);
        return bytes;
    }
}
