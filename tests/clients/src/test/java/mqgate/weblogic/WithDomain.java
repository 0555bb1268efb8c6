package mqgate.weblogic;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.naming.Context;
import javax.naming.NamingException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInstance;
import weblogic.jms.extensions.WLMessageProducer;

/** One gateway for a class's tests, and a connection for each. They leave its queues empty. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class WithDomain {
    static final String ASSEMBLES =
            "<unit-of-work-handling-policy>SingleMessageDelivery</unit-of-work-handling-policy>";

    Domain domain;
    Context jndi;
    Connection connection;
    Session session;
    private final List<Connection> connections = new ArrayList<>();

    abstract String module();

    @BeforeAll
    void start() throws Exception {
        domain = new Domain(module(), "", "");
        jndi = domain.context();
    }

    @AfterAll
    void stop() {
        try (Domain stopping = domain) {
            assertEquals(0, stopping.gateway.terminate());
        }
    }

    @BeforeEach
    void connectPlainly() throws Exception {
        connection = connect(Domain.FACTORY);
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    @AfterEach
    void disconnect() throws JMSException {
        for (Connection each : connections) {
            each.close();
        }
        connections.clear();
    }

    Connection connect(String factory) throws NamingException, JMSException {
        Connection opened = ((ConnectionFactory) jndi.lookup(factory)).createConnection();
        connections.add(opened);
        opened.start();
        return opened;
    }

    Queue queue(String name) throws NamingException {
        return (Queue) jndi.lookup("jms/" + name);
    }

    WLMessageProducer producer(String queue) throws NamingException, JMSException {
        return (WLMessageProducer) session.createProducer(queue(queue));
    }

    Session transacted() throws JMSException {
        return connection.createSession(true, Session.SESSION_TRANSACTED);
    }

    static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }
}
