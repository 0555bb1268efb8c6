package org.apache.activemq;

/** Opens a constructor that only this package can call. */
public abstract class ExtensibleContext extends ActiveMQContext {
    protected ExtensibleContext(ActiveMQConnection connection, int sessionMode) {
        super(connection, sessionMode);
    }
}
