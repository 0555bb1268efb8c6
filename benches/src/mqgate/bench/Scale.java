package mqgate.bench;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import mqgate.support.Gateway;
import mqgate.support.Jms;

/** What a put and a get cost on a deep queue, and among many connections. */
final class Scale {
    static final Target GROWTH = Target.atMost(1.5);
    private static final Target INDEX = new Target(false, 150, "at most 150");
    private static final List<String> CALLS = List.of("Put", "Get", "Get by correlation id");
    /** Turns the window's length into a number of calls. */
    private static final int CALLS_A_SECOND = 4000;
    /** Calls to a commit, so that the sync does not hide their cost. */
    private static final int BATCH = 20;
    private static final int FILL_BATCH = 2000;

    private Scale() {
    }

    static void run(Options options) throws Exception {
        int depth = options.isSmoke() ? 200 : 100_000;
        try (Subject shallow = new Subject(depth, 1); Subject deep = new Subject(10 * depth, 1)) {
            compare(options, "%,d queued", List.of(depth, 10 * depth), List.of(shallow, deep));
            Table.start("The index", "", "Bytes for a message", "Target");
            index("After those calls", shallow, deep);
            shallow.restart();
            deep.restart();
            index("After a restart", shallow, deep);
        }
        int connections = options.isSmoke() ? 2 : 100;
        try (Subject few = new Subject(depth / 10, connections);
                Subject many = new Subject(depth / 10, 10 * connections)) {
            compare(options, "%,d connections", List.of(connections, 10 * connections), List.of(few, many));
        }
        BlockedUnits.run(options);
    }

    private static void compare(Options options, String label, List<Integer> sizes, List<Subject> subjects)
            throws Exception {
        List<List<List<Window>>> rounds = Window.inTurn(options, subjects, Subject::round);
        Table.start("mqgate's CPU for a call, µs", "", sizes.stream().map(label::formatted).toList(), "Ratio",
                "Target");
        for (String call : CALLS) {
            List<Figures> cpu = rounds.stream()
                    .map(own -> Figures.of(own, round -> round.get(CALLS.indexOf(call)).serverCpu())).toList();
            double ratio = cpu.get(1).over(cpu.get(0));
            Table.row(call, cpu, GROWTH.show(ratio), GROWTH.verdict(ratio));
        }
    }

    private static void index(String when, Subject shallow, Subject deep) throws IOException {
        double bytes = (deep.gateway.memory("RssAnon") - shallow.gateway.memory("RssAnon"))
                / (double) (deep.depth - shallow.depth);
        Table.row(when, bytes, INDEX.verdict(bytes));
    }

    /** A gateway with a standing backlog of persistent messages, whose connections take turns. */
    private static final class Subject implements AutoCloseable {
        private final Gateway gateway = Gateway.start("", Load.MQSC + Clients.NO_SHARING);
        private final int depth;
        private final List<MQQueueManager> managers = new ArrayList<>();
        private final List<MQQueue> queues = new ArrayList<>();
        private final Tally bodies = new Tally(Tally.KIB);
        private final Random random = new Random(0);
        /** By number, which is also the correlation id. */
        private final BitSet queued = new BitSet();
        private int oldest = 1;
        private int turn;

        Subject(int depth, int connections) throws Exception {
            Main.progress("Queueing %,d messages, with %,d connections", depth, connections);
            this.depth = depth;
            while (managers.size() < connections) {
                connect();
            }
            for (int count = 1; count <= depth; count++) {
                put(CMQC.MQPMO_ASYNC_RESPONSE);
                if (count % FILL_BATCH == 0 || count == depth) {
                    managers.get(0).commit();
                }
            }
            checkDepth();
        }

        private void connect() throws Exception {
            MQQueueManager manager = gateway.queueManager();
            managers.add(manager);
            queues.add(manager.accessQueue(Load.QUEUE,
                    CMQC.MQOO_OUTPUT | CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_INQUIRE));
        }

        /** A window for each of the calls. Together they leave the depth as it was. */
        List<Window> round(double seconds) throws Exception {
            int batches = (int) Math.ceil(seconds * CALLS_A_SECOND / BATCH);
            List<Window> windows = List.of(
                    window(2 * batches, () -> put(CMQC.MQPMO_SYNC_RESPONSE)),
                    window(batches, () -> get(oldest, CMQC.MQMO_NONE)),
                    window(batches, () -> get(anyQueued(), CMQC.MQMO_MATCH_CORREL_ID)));
            checkDepth();
            return windows;
        }

        private Window window(int batches, Window.Step call) throws Exception {
            return Window.of(gateway.process(), () -> {
                for (int batch = 0; batch < batches; batch++) {
                    for (int count = 0; count < BATCH; count++) {
                        call.run();
                    }
                    managers.get(turn).commit();
                    turn = (turn + 1) % managers.size();
                }
                return (long) batches * BATCH;
            });
        }

        private void put(int response) throws Exception {
            MQMessage message = new MQMessage();
            message.write(bodies.nextBody());
            message.persistence = CMQC.MQPER_PERSISTENT;
            message.correlationId = id(bodies.sent());
            MQPutMessageOptions options = new MQPutMessageOptions();
            options.options = CMQC.MQPMO_SYNCPOINT | CMQC.MQPMO_NEW_MSG_ID | response;
            queues.get(turn).put(message, options);
            queued.set((int) bodies.sent());
        }

        private void get(int number, int match) throws Exception {
            MQMessage message = new MQMessage();
            message.correlationId = id(number);
            MQGetMessageOptions options = new MQGetMessageOptions();
            options.options = CMQC.MQGMO_SYNCPOINT;
            options.matchOptions = match;
            queues.get(turn).get(message, options);
            if (message.readLong() != number) {
                throw new AssertionError("another message than number " + number + " came");
            }
            queued.clear(number);
            oldest = queued.nextSetBit(oldest);
        }

        private int anyQueued() {
            return queued.nextSetBit(random.nextInt(oldest, queued.length()));
        }

        private static byte[] id(long number) {
            return ByteBuffer.allocate(CMQC.MQ_CORREL_ID_LENGTH).putLong(number).array();
        }

        private void checkDepth() throws Exception {
            if (queues.get(0).getCurrentDepth() != depth) {
                throw new AssertionError(queues.get(0).getCurrentDepth() + " messages are queued, not " + depth);
            }
        }

        void restart() throws Exception {
            disconnect();
            gateway.restart();
            connect();
            checkDepth();
        }

        private void disconnect() {
            managers.forEach(manager -> Jms.abandon(manager::disconnect));
            managers.clear();
            queues.clear();
        }

        @Override
        public void close() {
            disconnect();
            gateway.close();
        }
    }
}
