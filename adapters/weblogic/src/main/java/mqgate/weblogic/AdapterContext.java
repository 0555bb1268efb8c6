package mqgate.weblogic;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.IllegalStateRuntimeException;
import javax.jms.JMSContext;
import javax.jms.JMSProducer;
import javax.jms.XAJMSContext;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ExtensibleContext;
import weblogic.jms.extensions.WLJMSContext;
import weblogic.jms.extensions.XMLMessage;

/** ActiveMQ's {@code JMSContext}, over the adapter's session and producers. */
public final class AdapterContext extends ExtensibleContext implements WLJMSContext, XAJMSContext {
    private final AdapterConnection connection;
    /** The open contexts on this connection. */
    private final AtomicInteger sharers;
    private final AtomicBoolean isClosed = new AtomicBoolean();
    private Sender sender;

    AdapterContext(AdapterConnection connection, int sessionMode, AtomicInteger sharers) {
        super(connection, sessionMode);
        this.connection = connection;
        this.sharers = sharers;
        sharers.incrementAndGet();
    }

    @Override
    protected void checkContextState() {
        if (isClosed.get()) {
            throw new IllegalStateRuntimeException("The context is closed");
        }
        super.checkContextState();
    }

    private AdapterSession session() {
        checkContextState();
        return (AdapterSession) activemqSession;
    }

    @Override
    public JMSContext createContext(int sessionMode) {
        checkContextState();
        return new AdapterContext(connection, sessionMode, sharers);
    }

    @Override
    public JMSProducer createProducer() {
        AdapterSession session = session();
        if (sender == null) {
            sender = Unchecked.get(() -> session.newSender(null));
        }
        return new AdapterJmsProducer(this, sender, new SendOptions(session.sendDefaults));
    }

    @Override
    public void close() {
        if (!isClosed.compareAndSet(false, true)) {
            return;
        }
        if (sharers.decrementAndGet() == 0) {
            Unchecked.run(connection::close);
        } else if (activemqSession != null) {
            Unchecked.run(activemqSession::close);
        }
    }

    @Override
    public JMSContext getContext() {
        return this;
    }

    @Override
    public XAResource getXAResource() {
        return session().getXAResource();
    }

    @Override
    public long getRedeliveryDelay() {
        return session().getRedeliveryDelay();
    }

    @Override
    public void setRedeliveryDelay(long millis) {
        Unchecked.run(() -> session().setRedeliveryDelay(millis));
    }

    @Override
    public int getMessagesMaximum() {
        return session().getMessagesMaximum();
    }

    @Override
    public void setMessagesMaximum(int count) {
        Unchecked.run(() -> session().setMessagesMaximum(count));
    }

    @Override
    public String getReconnectPolicy() {
        return connection.getReconnectPolicy();
    }

    @Override
    public void setReconnectPolicy(String policy) {
        connection.setReconnectPolicy(policy);
    }

    @Override
    public XMLMessage createXMLMessage() {
        return Unchecked.get(() -> session().createXMLMessage());
    }

    @Override
    public XMLMessage createXMLMessage(String xml) {
        return Unchecked.get(() -> session().createXMLMessage(xml));
    }
}
