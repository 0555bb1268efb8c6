package mqgate.weblogic;

import javax.jms.Destination;
import javax.jms.JMSProducer;
import javax.jms.Message;
import org.apache.activemq.ExtensibleProducer;
import weblogic.jms.extensions.WLJMSProducer;

/** A context's producers are never closed, so they share one sender and lend it their options for each send. */
public final class AdapterJmsProducer extends ExtensibleProducer implements WLJMSProducer {
    private final Sender sender;
    private final SendOptions options;

    AdapterJmsProducer(AdapterContext context, Sender sender, SendOptions options) {
        super(context, sender);
        this.sender = sender;
        this.options = options;
    }

    /** The superclass's other forms all come here. */
    @Override
    public JMSProducer send(Destination destination, Message message) {
        sender.options = options;
        return super.send(destination, message);
    }

    private WLJMSProducer change(Unchecked.Action setting) {
        Unchecked.run(setting);
        return this;
    }

    @Override
    public WLJMSProducer setUnitOfOrder() {
        return setUnitOfOrder(SendOptions.generatedUnit());
    }

    @Override
    public String getUnitOfOrder() {
        return options.unitOfOrder;
    }

    @Override
    public WLJMSProducer setUnitOfOrder(String name) {
        return change(() -> options.setUnitOfOrder(name));
    }

    @Override
    public long getDeliveryDelay() {
        return options.timeToDeliver;
    }

    @Override
    public WLJMSProducer setDeliveryDelay(long millis) {
        return change(() -> options.setTimeToDeliver(millis));
    }

    @Override
    public int getRedeliveryLimit() {
        return options.redeliveryLimit;
    }

    @Override
    public WLJMSProducer setRedeliveryLimit(int limit) {
        return change(() -> options.setRedeliveryLimit(limit));
    }

    @Override
    public long getSendTimeout() {
        return options.sendTimeout;
    }

    @Override
    public WLJMSProducer setSendTimeout(long millis) {
        return change(() -> options.setSendTimeout(millis));
    }

    @Override
    public int getCompressionThreshold() {
        return options.compressionThreshold;
    }

    @Override
    public WLJMSProducer setCompressionThreshold(int bytes) {
        return change(() -> options.setCompressionThreshold(bytes));
    }
}
