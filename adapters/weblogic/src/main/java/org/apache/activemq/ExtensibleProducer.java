package org.apache.activemq;

/** Opens a constructor that only this package can call. */
public abstract class ExtensibleProducer extends ActiveMQProducer {
    protected ExtensibleProducer(ActiveMQContext context, ActiveMQMessageProducer producer) {
        super(context, producer);
    }
}
