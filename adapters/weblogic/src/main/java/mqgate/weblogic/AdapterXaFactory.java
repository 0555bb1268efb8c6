package mqgate.weblogic;

import javax.jms.JMSException;
import javax.jms.Session;
import javax.jms.XAConnection;
import javax.jms.XAJMSContext;
import javax.jms.XAQueueConnection;
import javax.jms.XAQueueConnectionFactory;
import javax.jms.XATopicConnection;
import javax.jms.XATopicConnectionFactory;

/** A factory with {@code xa-connection-factory-enabled}. */
public final class AdapterXaFactory extends AdapterFactory
        implements XAQueueConnectionFactory, XATopicConnectionFactory {
    AdapterXaFactory(Login login, Binding settings) {
        super(login, settings);
    }

    @Override
    public XAConnection createXAConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public XAConnection createXAConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public XAQueueConnection createXAQueueConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public XAQueueConnection createXAQueueConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public XATopicConnection createXATopicConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public XATopicConnection createXATopicConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public XAJMSContext createXAContext() {
        return context(null, null, Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public XAJMSContext createXAContext(String user, String password) {
        return context(user, password, Session.AUTO_ACKNOWLEDGE);
    }
}
