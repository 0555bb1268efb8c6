package weblogic.jms.extensions;

import javax.jms.JMSProducer;

/** The settings of {@link WLMessageProducer}, for the producers of a {@code JMSContext}. */
public interface WLJMSProducer extends JMSProducer {
    String getUnitOfOrder();

    WLJMSProducer setUnitOfOrder(String name);

    WLJMSProducer setUnitOfOrder();

    int getRedeliveryLimit();

    WLJMSProducer setRedeliveryLimit(int limit);

    long getSendTimeout();

    WLJMSProducer setSendTimeout(long millis);

    int getCompressionThreshold();

    WLJMSProducer setCompressionThreshold(int bytes);
}
