package weblogic.jms.extensions;

import javax.jms.JMSException;
import javax.jms.Message;

/** Every message that a session creates or receives. */
public interface WLMessage extends Message {
    /** Null if it is in none. */
    String getUnitOfOrder() throws JMSException;

    /** -1 if its producer set none. */
    int getJMSRedeliveryLimit() throws JMSException;

    /** Whether it has moved between members of a distributed destination. */
    boolean getDDForwarded();
}
