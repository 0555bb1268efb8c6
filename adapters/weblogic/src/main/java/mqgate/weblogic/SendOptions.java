package mqgate.weblogic;

import java.io.IOException;
import java.util.UUID;
import javax.jms.JMSException;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.util.JMSExceptionSupport;

/** A producer's settings beyond those of JMS 1.1. */
final class SendOptions {
    private static final String GENERATED = ".System";

    String unitOfOrder;
    long timeToDeliver;
    int redeliveryLimit = -1;
    long sendTimeout;
    int compressionThreshold;

    SendOptions(Binding factory) {
        String unit = factory.text("default-unit-of-order", null);
        unitOfOrder = GENERATED.equals(unit) ? generatedUnit() : unit;
        timeToDeliver = factory.number("default-time-to-deliver", 0);
        sendTimeout = factory.number("send-timeout", 10);
        compressionThreshold = (int) factory.number("default-compression-threshold", Integer.MAX_VALUE);
    }

    SendOptions(SendOptions defaults) {
        unitOfOrder = defaults.unitOfOrder;
        timeToDeliver = defaults.timeToDeliver;
        sendTimeout = defaults.sendTimeout;
        compressionThreshold = defaults.compressionThreshold;
    }

    static String generatedUnit() {
        return UUID.randomUUID().toString();
    }

    static long atLeast(long least, long value, String what) throws JMSException {
        if (value < least) {
            throw new JMSException("The " + what + " must be at least " + least + ", not " + value);
        }
        return value;
    }

    void setUnitOfOrder(String name) throws JMSException {
        if (name != null && name.isEmpty()) {
            throw new JMSException("A unit of order needs a name; null leaves the unit");
        }
        unitOfOrder = name;
    }

    void setTimeToDeliver(long millis) throws JMSException {
        timeToDeliver = atLeast(-1, millis, "time to deliver");
    }

    void setRedeliveryLimit(int limit) throws JMSException {
        redeliveryLimit = (int) atLeast(-1, limit, "redelivery limit");
    }

    void setSendTimeout(long millis) throws JMSException {
        sendTimeout = atLeast(0, millis, "send timeout");
    }

    void setCompressionThreshold(int bytes) throws JMSException {
        compressionThreshold = (int) atLeast(0, bytes, "compression threshold");
    }

    void applyTo(ActiveMQMessage message) throws JMSException {
        try {
            if (unitOfOrder != null) {
                message.setProperty(Messages.UNIT_OF_ORDER, unitOfOrder);
            }
            if (redeliveryLimit >= 0) {
                message.setProperty(Messages.REDELIVERY_LIMIT, redeliveryLimit);
            }
            if (timeToDeliver > 0) {
                message.setProperty(Messages.DELAY, timeToDeliver);
            }
            message.storeContent();
            if (message.getContent() != null && message.getContent().getLength() > compressionThreshold) {
                message.compress();
            }
        } catch (IOException cause) {
            throw JMSExceptionSupport.create(cause);
        }
    }
}
