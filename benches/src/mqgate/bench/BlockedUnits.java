package mqgate.bench;

import java.time.Duration;
import java.util.List;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;

/** What a free message costs behind few blocked units of order, and behind many. */
final class BlockedUnits {
    private static final String UNIT = "BEA_UnitOfOrder";
    private static final int FEW = 10;

    private BlockedUnits() {
    }

    static void run(Options options) throws Exception {
        int many = options.isSmoke() ? 100 : 100_000;
        String mqsc = "DEFINE QLOCAL(FEW)\nDEFINE QLOCAL(MANY) MAXDEPTH(999999)";
        try (Gateway gateway = Gateway.start("", mqsc); Clients clients = new Clients(Clients.Kind.ibm(gateway))) {
            block(clients.session(true), "FEW", FEW);
            block(clients.session(true), "MANY", many);
            Session session = clients.session();
            List<Figures> cpu = Window.inTurn(options, List.of("FEW", "MANY"),
                    (queue, seconds) -> pass(gateway, session, queue, seconds))
                    .stream().map(windows -> Figures.of(windows, Window::serverCpu)).toList();
            Table.start("mqgate's CPU for a free message, µs", FEW + " blocked units",
                    "%,d blocked units".formatted(many), "Ratio");
            Table.row(cpu, Scale.GROWTH.show(cpu.get(1).over(cpu.get(0))));
        }
    }

    /** Each unit has a message that is delayed for a day, and one that waits behind it. */
    private static void block(Session session, String name, int units) throws JMSException {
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

    private static Window pass(Gateway gateway, Session session, String name, double seconds) throws Exception {
        try (MessageProducer producer = Clients.producer(session, session.createQueue(name), false);
                MessageConsumer consumer = session.createConsumer(session.createQueue(name))) {
            return Window.of(gateway.process(), () -> Window.repeat(seconds, List.of(() -> {
                producer.send(inUnit(session, "free"));
                if (!Jms.receive(consumer).getStringProperty(UNIT).equals("free")) {
                    throw new AssertionError("a blocked message was delivered");
                }
            })));
        }
    }

    private static Message inUnit(Session session, String unit) throws JMSException {
        Message message = session.createMessage();
        message.setStringProperty(UNIT, unit);
        return message;
    }
}
