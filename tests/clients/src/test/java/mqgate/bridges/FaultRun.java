package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Future;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway.Syncs;
import mqgate.support.Jms;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;

/**
 * Sends messages on 100 keys in rounds, and strikes each round with a fault while its messages are crossing. The seed
 * chooses the keys, the order of the faults, and the byte at which each strikes.
 */
final class FaultRun {
    static final boolean IS_LONG = Boolean.getBoolean("long");
    static final int ROUND = IS_LONG ? 1000 : 200;
    private static final long SEED = Long.getLong("seed", 1);
    private static final int KEYS = 100;
    /** Less than any message takes on the wire. */
    private static final int BYTES_EACH = 150;

    private final Bridge bridge;
    private final Peer peer;
    private final Random random = new Random(SEED);
    private final List<Fault> plan = new ArrayList<>();
    private final List<String> ids = new ArrayList<>();
    private final List<String> deliveryIds = new ArrayList<>();
    private final Map<String, Integer> lastOfKey = new HashMap<>();
    private int firsts;
    private int repeats;

    /** A step that may fail. */
    interface Step {
        void run() throws Exception;
    }

    /** {@code strike} runs inside the relay, and must not wait for traffic. {@code end} follows it. */
    private record Fault(String name, Runnable strike, Step end) {
    }

    /** Plans the faults of the link and of the gateway. */
    FaultRun(Bridge bridge, Peer peer) {
        this.bridge = bridge;
        this.peer = peer;
        Relay relay = bridge.relay;
        add("cut", 18, relay::cut, () -> { });
        add("outage", 8, relay::refuse, () -> bridge.awaitStatus("outbound", "connecting"));
        add("stall", 8, relay::stall, () -> { });
        add("stall, then cut", 12, relay::stall, relay::cut);
        add("swallowed confirms", 12, () -> relay.swallow(Direction.TO_CLIENT), relay::cut);
        add("swallowed messages", 12, () -> relay.swallow(Direction.TO_SERVER), relay::cut);
        add("gateway kill", 18, bridge.gateway::kill, () -> bridge.restart("IN", Syncs.NORMAL));
        if (IS_LONG) {
            // Nothing tells the gateway, which needs half a minute to find out.
            add("silence", 1, relay::swallow, () -> { });
        }
    }

    /** The short run has each fault once. */
    void add(String name, int timesInLongRun, Runnable strike, Step end) {
        plan.addAll(Collections.nCopies(IS_LONG ? timesInLongRun : 1, new Fault(name, strike, end)));
    }

    /** A consumer is there only between faults, so that the broker has to keep the messages through them. */
    void run(Step startConsuming, Step stopConsuming) throws Exception {
        long start = System.nanoTime();
        Collections.shuffle(plan, random);
        Map<String, Integer> counts = new TreeMap<>();
        for (Fault fault : plan) {
            counts.merge(fault.name(), 1, Integer::sum);
            bridge.relay.stall(Direction.TO_SERVER);
            sendRound();
            long bytes = 1 + random.nextInt(ROUND * BYTES_EACH / 2);
            Future<Void> struck = bridge.relay.after(bytes, Direction.TO_SERVER, fault.strike());
            bridge.relay.resume();
            Await.result(struck);
            fault.end().run();
            bridge.relay.resume();
            startConsuming.run();
            while (firsts < ids.size()) {
                check(peer.take(), fault);
            }
            stopConsuming.run();
        }
        checkReports();
        System.out.printf("Fault run on %s, seed %d: %d messages, %d repeats, %d s, %s%n",
                peer.getClass().getSimpleName(), SEED, ids.size(), repeats,
                (System.nanoTime() - start) / 1_000_000_000, counts);
    }

    private void sendRound() throws JMSException {
        try (Connection connection = bridge.gateway.connect()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageProducer producer = session.createProducer(session.createQueue("OUT"));
            for (int count = 0; count < ROUND; count++) {
                Message message = session.createTextMessage(Integer.toString(ids.size()));
                message.setStringProperty("JMSXGroupID", "key" + random.nextInt(KEYS));
                message.setJMSReplyTo(session.createQueue("REPORTS"));
                message.setIntProperty(JmsConstants.JMS_IBM_REPORT_COA, CMQC.MQRO_COA);
                producer.send(message);
                ids.add(message.getJMSMessageID());
                deliveryIds.add(null);
            }
            session.commit();
        }
    }

    private void check(Letter letter, Fault fault) {
        int number = Integer.parseInt(letter.text());
        String context = "message " + number + " after a " + fault.name() + ", with seed " + SEED;
        assertEquals(ids.get(number), letter.messageId(), context);
        String earlier = deliveryIds.set(number, letter.header("mq_delivery_id"));
        if (earlier == null) {
            firsts++;
            assertEquals(number, lastOfKey.merge(letter.header("JMSXGroupID"), number, Math::max),
                    context + " was overtaken");
        } else {
            repeats++;
            assertEquals(earlier, letter.header("mq_delivery_id"), context);
        }
    }

    /** A COA is written with the removal of its message, so none can come once the queue is empty. */
    private void checkReports() throws JMSException {
        bridge.awaitEmpty();
        Set<String> confirmed = new HashSet<>();
        List<Message> reports;
        int count = 0;
        try (Connection connection = bridge.gateway.connect()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            for (; count < ids.size(); count += reports.size()) {
                reports = Jms.receive(session, "REPORTS", ROUND);
                for (Message report : reports) {
                    assertEquals(CMQC.MQFB_COA, report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK));
                    confirmed.add(report.getJMSCorrelationID());
                }
                session.commit();
            }
            assertEquals(0, Jms.browse(session, "REPORTS").size(), "further reports");
            assertEquals(0, Jms.browse(session, "DEV.DEAD.LETTER.QUEUE").size(), "dead letters");
        }
        assertEquals(0, ids.stream().filter(id -> !confirmed.contains(id)).count(), "messages without a COA");
    }
}
