package weblogic.jms.extensions;

import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;

/** Every producer, sender and publisher. Its settings start as those of the connection factory. */
public interface WLMessageProducer extends MessageProducer {
    String getUnitOfOrder() throws JMSException;

    /** Later messages join this unit, or none if the name is null. */
    void setUnitOfOrder(String name) throws JMSException;

    /** Later messages join a new unit with a generated name. */
    void setUnitOfOrder() throws JMSException;

    long getTimeToDeliver() throws JMSException;

    /** Keeps each message from consumers for this many milliseconds. */
    void setTimeToDeliver(long millis) throws JMSException;

    int getRedeliveryLimit() throws JMSException;

    /** How often a message may come back before it goes to the error destination. -1 is no limit. */
    void setRedeliveryLimit(int limit) throws JMSException;

    long getSendTimeout() throws JMSException;

    /** How long a send waits for room in a full destination. */
    void setSendTimeout(long millis) throws JMSException;

    int getCompressionThreshold() throws JMSException;

    /** A body of more bytes than this travels compressed. */
    void setCompressionThreshold(int bytes) throws JMSException;

    /** Sends a received message on, with its id and timestamp. */
    void forward(Message message) throws JMSException;

    void forward(Message message, int deliveryMode, int priority, long timeToLive) throws JMSException;

    void forward(Destination destination, Message message) throws JMSException;

    void forward(Destination destination, Message message, int deliveryMode, int priority, long timeToLive)
            throws JMSException;
}
