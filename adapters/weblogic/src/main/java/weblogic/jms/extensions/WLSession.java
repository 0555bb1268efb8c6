package weblogic.jms.extensions;

import javax.jms.ExceptionListener;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Session;
import javax.jms.Topic;

/** Every session. */
public interface WLSession extends Session {
    /** Works as {@code AUTO_ACKNOWLEDGE} does. */
    int NO_ACKNOWLEDGE = 4;
    /** Works as {@code AUTO_ACKNOWLEDGE} does: nothing is multicast. */
    int MULTICAST_NO_ACKNOWLEDGE = 128;
    int KEEP_OLD = 0;
    int KEEP_NEW = 1;

    long getRedeliveryDelay() throws JMSException;

    /** How long a message stays away after a rollback or recover, unless its destination sets that. */
    void setRedeliveryDelay(long millis) throws JMSException;

    int getMessagesMaximum() throws JMSException;

    /** How many messages may wait in the client for each listener that is set from now on. -1 is the most. */
    void setMessagesMaximum(int count) throws JMSException;

    int getOverrunPolicy() throws JMSException;

    /** Only stored: it concerns multicast, and no message is ever dropped here. */
    void setOverrunPolicy(int policy) throws JMSException;

    /** In a {@code CLIENT_ACKNOWLEDGE} session, acknowledges all that it has received. */
    void acknowledge() throws JMSException;

    void acknowledge(Message message) throws JMSException;

    XMLMessage createXMLMessage() throws JMSException;

    XMLMessage createXMLMessage(String xml) throws JMSException;

    /** The listener gets a {@link ConsumerClosedException} for each consumer that is lost with the connection. */
    void setExceptionListener(ExceptionListener listener) throws JMSException;

    void unsubscribe(Topic topic, String name) throws JMSException;
}
