package mqgate.bench;

import java.time.Duration;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;

/** What a free message costs behind few blocked units of order, and behind many. See docs/performance.md. */
final class BlockedUnits {
    private static final String UNIT = "BEA_UnitOfOrder";
    private static final int FEW = 10;
    private static final int MANY = 100_000;
    private static final int ROUNDS = 3;

    private BlockedUnits() {
    }

    static void run(Options options) throws Exception {
        double seconds = options.seconds(10);
        // A run that short only shows that the benchmark works.
        int many = seconds < 1 ? 10 * FEW : MANY;
        String mqsc = "DEFINE QLOCAL(FEW)\nDEFINE QLOCAL(MANY) MAXDEPTH(999999)";
        try (Gateway gateway = Gateway.start("", mqsc); Connection connection = gateway.connect()) {
            block(connection, "FEW", FEW);
            block(connection, "MANY", many);
            Session session = connection.createSession();
            cost(gateway, session, "FEW", seconds / 2);
            System.out.printf("%n| mqgate CPU, us/message: %d blocked units | %d blocked units | Ratio |%n", FEW, many);
            System.out.println("| --- | --- | --- |");
            for (int round = 0; round < ROUNDS; round++) {
                double behindFew = cost(gateway, session, "FEW", seconds / 2);
                double behindMany = cost(gateway, session, "MANY", seconds / 2);
                System.out.printf("| %.0f | %.0f | %.2f |%n", behindFew, behindMany, behindMany / behindFew);
            }
        }
    }

    /** Each unit has a message that is delayed for a day, and one that waits behind it. */
    private static void block(Connection connection, String name, int units) throws JMSException {
        try (Session session = connection.createSession(Session.SESSION_TRANSACTED)) {
            Queue queue = session.createQueue(name);
            MessageProducer delayed = session.createProducer(queue);
            delayed.setDeliveryDelay(Duration.ofDays(1).toMillis());
            MessageProducer prompt = session.createProducer(queue);
            for (int unit = 1; unit <= units; unit++) {
                delayed.send(inUnit(session, "blocked " + unit));
                prompt.send(inUnit(session, "blocked " + unit));
                if (unit % 1000 == 0 || unit == units) {
                    session.commit();
                }
            }
        }
    }

    private static double cost(Gateway gateway, Session session, String name, double seconds) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(name));
                MessageConsumer consumer = session.createConsumer(session.createQueue(name))) {
            producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
            Duration before = gateway.process().info().totalCpuDuration().orElseThrow();
            long start = System.nanoTime();
            long count = 0;
            do {
                producer.send(inUnit(session, "free"));
                if (!Jms.receive(consumer).getStringProperty(UNIT).equals("free")) {
                    throw new AssertionError("a blocked message was delivered");
                }
                count++;
            } while (System.nanoTime() - start < seconds * 1e9);
            return gateway.process().info().totalCpuDuration().orElseThrow().minus(before).toNanos() / 1e3 / count;
        }
    }

    private static Message inUnit(Session session, String unit) throws JMSException {
        Message message = session.createMessage();
        message.setStringProperty(UNIT, unit);
        return message;
    }
}
