package mqgate.weblogic;

import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Connection;
import javax.jms.JMSContext;
import javax.jms.JMSException;
import javax.jms.QueueConnection;
import javax.jms.QueueConnectionFactory;
import javax.jms.Session;
import javax.jms.TopicConnection;
import javax.jms.TopicConnectionFactory;

/** A connection factory of the gateway's definitions, with the login of the context that it came from. */
public class AdapterFactory implements QueueConnectionFactory, TopicConnectionFactory {
    private final Login login;
    private final Binding settings;

    AdapterFactory(Login login, Binding settings) {
        this.login = login;
        this.settings = settings;
    }

    final AdapterConnection connect(String user, String password) throws JMSException {
        return AdapterConnection.open(login.as(user, password), settings);
    }

    final AdapterContext context(String user, String password, int sessionMode) {
        return new AdapterContext(Unchecked.get(() -> connect(user, password)), sessionMode, new AtomicInteger());
    }

    @Override
    public Connection createConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public Connection createConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public QueueConnection createQueueConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public QueueConnection createQueueConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public TopicConnection createTopicConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public TopicConnection createTopicConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public JMSContext createContext() {
        return context(null, null, Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public JMSContext createContext(int sessionMode) {
        return context(null, null, sessionMode);
    }

    @Override
    public JMSContext createContext(String user, String password) {
        return context(user, password, Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public JMSContext createContext(String user, String password, int sessionMode) {
        return context(user, password, sessionMode);
    }
}
