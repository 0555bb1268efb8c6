package mqgate.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sessions of one vendor's client, each on a connection of its own, that are closed together. */
final class Clients implements AutoCloseable {
    /** Gives each of IBM's connections a socket of its own. */
    static final String NO_SHARING = "ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) SHARECNV(1)\n";
    private static final int POLL_MILLIS = 200;

    private final Kind kind;
    private final List<Connection> connections = new ArrayList<>();
    private final List<Future<Void>> pollers = new ArrayList<>();
    private volatile boolean isClosing;

    /** Its consumers are listeners, or else threads that call receive. */
    record Kind(ConnectionFactory factory, boolean listens) {
        /** ActiveMQ's client with its defaults. */
        static Kind openWire(int port) {
            return new Kind(new ActiveMQConnectionFactory(url(port)), true);
        }

        static Kind openWireWithNagle(int port) {
            return new Kind(new ActiveMQConnectionFactory(url(port) + "?wireFormat.tcpNoDelayEnabled=false"), true);
        }

        /** ActiveMQ's client when it waits where IBM's does, which commits each persistent message that it gets. */
        static Kind openWireInStep(int port, boolean isPersistent) {
            return new Kind(new ActiveMQConnectionFactory(url(port)
                    + "?jms.alwaysSyncSend=true&jms.prefetchPolicy.all=0&jms.sendAcksAsync=" + !isPersistent), false);
        }

        static Kind ibm(Gateway gateway) throws JMSException {
            return new Kind(gateway.connectionFactory(), false);
        }

        static String url(int port) {
            return "tcp://" + Ports.HOST + ":" + port;
        }
    }

    @FunctionalInterface
    interface Handler {
        void accept(Message message) throws Exception;
    }

    Clients(Kind kind) {
        this.kind = kind;
    }

    Session session() throws JMSException {
        return session(false);
    }

    Session session(boolean isTransacted) throws JMSException {
        return session(kind.factory().createConnection(), isTransacted);
    }

    Session session(String clientId) throws JMSException {
        Connection connection = kind.factory().createConnection();
        connection.setClientID(clientId);
        return session(connection, false);
    }

    private Session session(Connection connection, boolean isTransacted) throws JMSException {
        connections.add(connection);
        connection.start();
        return connection.createSession(isTransacted,
                isTransacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
    }

    static MessageProducer producer(Session session, Destination destination, boolean isPersistent)
            throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        producer.setDeliveryMode(isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        return producer;
    }

    /** Hands over messages until the close. The tally learns of a failure. */
    void consume(MessageConsumer consumer, Tally tally, Handler handler) throws JMSException {
        if (kind.listens()) {
            consumer.setMessageListener(message -> {
                try {
                    handler.accept(message);
                } catch (Exception failure) {
                    tally.fail(failure);
                }
            });
            return;
        }
        pollers.add(Threads.inBackground(() -> {
            try {
                while (!isClosing) {
                    Message message = consumer.receive(POLL_MILLIS);
                    if (message != null) {
                        handler.accept(message);
                    }
                }
            } catch (Exception failure) {
                tally.fail(failure);
            }
            return null;
        }));
    }

    /** Fails if a message was left behind, or was never acknowledged. */
    static void checkEmpty(Kind kind, String queue) throws JMSException {
        try (Clients clients = new Clients(kind)) {
            Session session = clients.session();
            if (session.createBrowser(session.createQueue(queue)).getEnumeration().hasMoreElements()) {
                throw new AssertionError("messages are left on " + queue);
            }
        }
    }

    @Override
    public void close() throws JMSException {
        isClosing = true;
        pollers.forEach(Await::result);
        for (Connection connection : connections) {
            connection.close();
        }
    }
}
