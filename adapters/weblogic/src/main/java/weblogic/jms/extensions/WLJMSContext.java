package weblogic.jms.extensions;

import javax.jms.JMSContext;

/** The settings of {@link WLSession} and {@link WLConnection}, for a {@code JMSContext}. */
public interface WLJMSContext extends JMSContext {
    long getRedeliveryDelay();

    void setRedeliveryDelay(long millis);

    int getMessagesMaximum();

    void setMessagesMaximum(int count);

    String getReconnectPolicy();

    void setReconnectPolicy(String policy);

    XMLMessage createXMLMessage();

    XMLMessage createXMLMessage(String xml);
}
