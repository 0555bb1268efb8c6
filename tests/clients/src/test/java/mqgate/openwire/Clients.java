package mqgate.openwire;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Session;
import javax.jms.XAConnection;
import javax.transaction.xa.Xid;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** ActiveMQ's client for one server. What it has opened is closed together. */
public final class Clients {
    /** Each receive asks the server, so one that does not wait tells the truth. */
    static final String PULL = "jms.prefetchPolicy.all=0";
    static final String AT_ONCE = "jms.redeliveryPolicy.initialRedeliveryDelay=0"
            + "&jms.redeliveryPolicy.redeliveryDelay=0";
    static final String SERVER_REDELIVERS = "jms.redeliveryPolicy.maximumRedeliveries=0"
            + "&jms.redeliveryPolicy.preDispatchCheck=false&jms.transactedIndividualAck=true";

    private static final AtomicInteger NAMES = new AtomicInteger();

    private final String url;
    private final List<AutoCloseable> opened = new ArrayList<>();

    private Clients(String url) {
        this.url = url;
    }

    static Clients of(int port) {
        return new Clients("tcp://" + Ports.HOST + ":" + port + "?");
    }

    static Clients failingOver(int port) {
        return new Clients("failover:(tcp://" + Ports.HOST + ":" + port + ")?maxReconnectDelay=50&");
    }

    /** For a queue or topic that no other test uses. */
    static String name() {
        return "TEST.N" + NAMES.incrementAndGet();
    }

    public static Xid xid() {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(7);
        xid.setGlobalTransactionId(UUID.randomUUID().toString().getBytes());
        xid.setBranchQualifier(new byte[] {1});
        return xid;
    }

    ActiveMQConnectionFactory factory(String... options) {
        return new ActiveMQConnectionFactory(url(options));
    }

    private String url(String... options) {
        return url + "jms.trustAllPackages=true" + (options.length == 0 ? "" : "&" + String.join("&", options));
    }

    /** A started connection. */
    ActiveMQConnection connect(String... options) throws JMSException {
        return (ActiveMQConnection) start(factory(options).createConnection());
    }

    XAConnection connectXa(String... options) throws JMSException {
        return start(new ActiveMQXAConnectionFactory(url(options)).createXAConnection());
    }

    /** On a connection of its own. */
    Session session(int mode, String... options) throws JMSException {
        return connect(options).createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    Session session(String... options) throws JMSException {
        return session(Session.AUTO_ACKNOWLEDGE, options);
    }

    /** Takes the texts that are on the queue now. */
    List<String> drain(String queue) throws JMSException {
        try (Connection connection = connect(PULL)) {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            return Jms.texts(Jms.receive(session, queue, Jms.browse(session, queue).size()));
        }
    }

    <C extends Connection> C start(C connection) throws JMSException {
        opened.add(connection);
        connection.start();
        return connection;
    }

    void closeAll() {
        opened.forEach(Jms::abandon);
        opened.clear();
    }
}
