package mqgate.bench;

import java.net.Socket;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.Topic;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Reports;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;

/** The soak's kinds of traffic. Each step takes back all that it sends, so nothing should pile up in the gateway. */
final class Mix implements AutoCloseable {
    /** The history is small, so that it is full by the end of the warm-up. */
    static final String TOML = """
            history_size = "4 MiB"
            queues = { PLAIN = {}, BATCHES = {}, ORDERED = {}, WORK = { unit_of_work = true }, REPORTED = {}, \
            REPORTS = {}, REQUESTS = {}, VISITS = {} }
            """;
    private static final int BATCH = 20;
    private static final int PARTS = 4;
    /** Leaves the kernel time to free the ports of closed connections. */
    private static final int RECONNECT_MILLIS = 20;

    private final Clients.Kind ibmKind;
    private final Clients.Kind openWireKind;
    private final Clients ibm;
    private final Clients openWire;
    private final Peer peer;

    @FunctionalInterface
    private interface Traffic {
        Window.Step open(Tally tally) throws Exception;
    }

    Mix(Gateway gateway, Peer peer) throws JMSException {
        this.peer = peer;
        ibmKind = Clients.Kind.ibm(gateway);
        openWireKind = Clients.Kind.openWire(gateway.openWirePort());
        ibm = new Clients(ibmKind);
        openWire = new Clients(openWireKind);
    }

    /** Gives a step of each kind, and adds its tally under its title. */
    List<Window.Step> open(Map<String, Tally> tallies) throws Exception {
        List<Window.Step> steps = new ArrayList<>();
        for (Map.Entry<String, Traffic> kind : traffic().entrySet()) {
            Tally tally = new Tally(Tally.KIB);
            tallies.put(kind.getKey(), tally);
            steps.add(kind.getValue().open(tally));
        }
        return steps;
    }

    private Map<String, Traffic> traffic() {
        Map<String, Traffic> traffic = new LinkedHashMap<>();
        traffic.put("From IBM's client to ActiveMQ's", this::plain);
        traffic.put("Transactions and rollbacks", this::transactions);
        traffic.put("Topics", this::topics);
        traffic.put("Units of order", tally -> units(tally, "ORDERED"));
        traffic.put("Units of work", tally -> units(tally, "WORK"));
        traffic.put("Reports", this::reports);
        traffic.put("Temporary queues", this::temporaryQueues);
        traffic.put("Reconnects", this::reconnects);
        traffic.put("A route to Mosquitto", this::route);
        return traffic;
    }

    private static MessageProducer producer(Session session, String queue) throws JMSException {
        return session.createProducer(session.createQueue(queue));
    }

    private static MessageConsumer consumer(Session session, String queue) throws JMSException {
        return session.createConsumer(session.createQueue(queue));
    }

    private Window.Step plain(Tally tally) throws JMSException {
        Session session = ibm.session();
        MessageProducer producer = producer(session, "PLAIN");
        MessageConsumer consumer = consumer(openWire.session(), "PLAIN");
        return () -> {
            producer.send(tally.next(session));
            tally.receive(Jms.receive(consumer));
        };
    }

    private Window.Step transactions(Tally tally) throws JMSException {
        Session sender = openWire.session(true);
        Session receiver = ibm.session(true);
        MessageProducer producer = producer(sender, "BATCHES");
        MessageConsumer consumer = consumer(receiver, "BATCHES");
        return () -> {
            producer.send(Tally.message(sender, new byte[1]));
            sender.rollback();
            for (int count = 0; count < BATCH; count++) {
                producer.send(tally.next(sender));
            }
            sender.commit();
            Jms.receive(consumer);
            receiver.rollback();
            for (int count = 0; count < BATCH; count++) {
                tally.receive(Jms.receive(consumer));
            }
            receiver.commit();
        };
    }

    /** Each step has a new topic, with a durable subscription and one that is not. */
    private Window.Step topics(Tally tally) throws JMSException {
        Session publisher = ibm.session();
        Session subscriber = openWire.session("soak");
        return () -> {
            String name = "soak/" + UUID.randomUUID();
            Topic topic = publisher.createTopic(name);
            try (MessageConsumer durable = subscriber.createDurableSubscriber(subscriber.createTopic(name), name);
                    MessageConsumer passing = publisher.createConsumer(topic);
                    MessageProducer producer = publisher.createProducer(topic)) {
                for (int count = 0; count < PARTS; count++) {
                    producer.send(tally.next(publisher));
                    Jms.receive(passing);
                    tally.receive(Jms.receive(durable));
                }
            }
            subscriber.unsubscribe(name);
        };
    }

    /** Each step has a new unit. */
    private Window.Step units(Tally tally, String queue) throws JMSException {
        Session session = openWire.session();
        MessageProducer producer = producer(session, queue);
        MessageConsumer consumer = consumer(ibm.session(), queue);
        return () -> {
            String unit = UUID.randomUUID().toString();
            for (int part = 1; part <= PARTS; part++) {
                Message message = tally.next(session);
                message.setIntProperty("part", part);
                if (queue.equals("WORK")) {
                    message.setStringProperty("JMS_BEA_UnitOfWork", unit);
                    message.setIntProperty("JMS_BEA_UnitOfWorkSequenceNumber", part);
                    message.setBooleanProperty("JMS_BEA_IsUnitOfWorkEnd", part == PARTS);
                } else {
                    message.setStringProperty("JMS_BEA_UnitOfOrder", unit);
                }
                producer.send(message);
            }
            for (int part = 1; part <= PARTS; part++) {
                Message message = Jms.receive(consumer);
                if (message.getIntProperty("part") != part) {
                    throw new AssertionError("a unit came out of order");
                }
                tally.receive(message);
            }
        };
    }

    private Window.Step reports(Tally tally) throws JMSException {
        Session session = ibm.session();
        MessageProducer producer = producer(session, "REPORTED");
        MessageConsumer consumer = consumer(openWire.session(), "REPORTED");
        return () -> {
            Reports reports = new Reports(session, "REPORTS");
            Message message = reports.request(tally.next(session));
            producer.send(message);
            tally.receive(Jms.receive(consumer));
            reports.await(1, 1);
            List<String> once = List.of(message.getJMSMessageID());
            if (!reports.coas().equals(once) || !reports.cods().equals(once)) {
                throw new AssertionError("a message did not get one COA and one COD");
            }
        };
    }

    /** Each client asks on a new temporary queue, and the other answers. */
    private Window.Step temporaryQueues(Tally tally) throws JMSException {
        List<Session> sessions = List.of(ibm.session(), openWire.session());
        return () -> {
            for (int asker = 0; asker < 2; asker++) {
                Session requester = sessions.get(asker);
                Session responder = sessions.get(1 - asker);
                TemporaryQueue replies = requester.createTemporaryQueue();
                Message request = tally.next(requester);
                request.setJMSReplyTo(replies);
                Jms.send(requester, "REQUESTS", request);
                Message asked = Jms.receive(responder, "REQUESTS");
                Destination replyTo = asked.getJMSReplyTo();
                try (MessageProducer producer = Clients.producer(responder, replyTo, false);
                        MessageConsumer consumer = requester.createConsumer(replies)) {
                    producer.send(Tally.message(responder, Tally.body(asked)));
                    tally.receive(Jms.receive(consumer));
                }
                replies.delete();
            }
        };
    }

    /** One connection sends. A second takes the message and loses its socket. A third gets the message again. */
    private Window.Step reconnects(Tally tally) {
        return () -> {
            try (Clients sender = new Clients(openWireKind)) {
                Session session = sender.session();
                Jms.send(session, "VISITS", tally.next(session));
            }
            Clients doomed = new Clients(openWireKind);
            Session session = doomed.session(true);
            session.createTemporaryQueue();
            Jms.receive(consumer(session, "VISITS"));
            ActiveMQConnection connection = ((ActiveMQSession) session).getConnection();
            connection.getTransport().narrow(Socket.class).close();
            Jms.abandon(doomed);
            try (Clients receiver = new Clients(ibmKind)) {
                tally.receive(Jms.receive(receiver.session(), "VISITS"));
            }
            Thread.sleep(RECONNECT_MILLIS);
        };
    }

    private Window.Step route(Tally tally) throws JMSException {
        peer.expect(tally);
        Session session = openWire.session();
        MessageProducer producer = producer(session, Load.QUEUE);
        return () -> {
            for (int count = 0; count < BATCH; count++) {
                producer.send(tally.next(session));
            }
            peer.collect();
        };
    }

    @Override
    public void close() throws JMSException {
        ibm.close();
        openWire.close();
    }
}
