package weblogic.jms.extensions;

import javax.jms.Connection;
import javax.jms.JMSException;

/** Every connection. */
public interface WLConnection extends Connection {
    String RECONNECT_POLICY_NONE = "none";
    /** Reconnects unless a consumer has been created on the connection. */
    String RECONNECT_POLICY_PRODUCER = "producer";
    String RECONNECT_POLICY_ALL = "all";
    String CLIENT_ID_POLICY_RESTRICTED = "Restricted";
    String CLIENT_ID_POLICY_UNRESTRICTED = "Unrestricted";
    String SUBSCRIPTION_EXCLUSIVE = "Exclusive";
    String SUBSCRIPTION_SHARABLE = "Sharable";

    String getReconnectPolicy();

    void setReconnectPolicy(String policy);

    long getReconnectBlockingMillis();

    /** How long a new send waits for a lost connection. -1 is for ever. */
    void setReconnectBlockingMillis(long millis);

    long getTotalReconnectPeriodMillis();

    /** About how long it tries to reconnect. -1 is for ever. */
    void setTotalReconnectPeriodMillis(long millis);

    /** Only {@code Restricted} is supported. */
    void setClientID(String id, String policy) throws JMSException;

    /** Only {@code Exclusive} is supported. */
    void setSubscriptionSharingPolicy(String policy) throws JMSException;
}
