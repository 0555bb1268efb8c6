package mqgate.weblogic;

import java.util.List;
import java.util.concurrent.TimeUnit;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.ResourceAllocationException;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.ProducerId;

/** Sends for both kinds of producer. Every send waits for its answer, so that a refusal reaches the caller. */
final class Sender extends ActiveMQMessageProducer {
    private static final long FULL_PAUSE_MILLIS = 50;

    SendOptions options;
    private final AdapterSession owner;

    Sender(AdapterSession owner, ProducerId id, ActiveMQDestination destination) throws JMSException {
        super(owner, id, destination, 0);
        this.owner = owner;
        options = new SendOptions(owner.sendDefaults);
        Binding factory = ((AdapterConnection) owner.getConnection()).settings;
        boolean isPersistent = factory.text("default-delivery-mode", "Persistent").equals("Persistent");
        setDeliveryMode(isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        setPriority((int) factory.number("default-priority", Message.DEFAULT_PRIORITY));
        setTimeToLive(factory.number("default-time-to-live", 0));
    }

    /** The superclass's other forms all come here. */
    @Override
    public void send(Destination destination, Message message, int deliveryMode, int priority, long timeToLive,
            boolean disableId, boolean disableTimestamp, AsyncCallback unused) throws JMSException {
        transmit(destination, message, deliveryMode, priority, timeToLive, false);
    }

    /** Works on a copy, so that one producer's settings do not stay on a message that is sent again. */
    void transmit(Destination destination, Message message, int deliveryMode, int priority, long timeToLive,
            boolean forwards) throws JMSException {
        checkClosed();
        ActiveMQDestination target = target(destination);
        if (priority < 0 || priority > 9) {
            throw new JMSException("A priority is from 0 to 9, not " + priority);
        } else if (deliveryMode != DeliveryMode.PERSISTENT && deliveryMode != DeliveryMode.NON_PERSISTENT) {
            throw new JMSException(deliveryMode + " is not a delivery mode");
        } else if (forwards && message.getJMSMessageID() == null) {
            throw new JMSException("Only a message that was received can be forwarded");
        }
        ActiveMQMessage copy = Messages.copyToSend(message, owner.getConnection());
        long now = System.currentTimeMillis();
        long expiration = timeToLive > 0 && timeToLive < Long.MAX_VALUE - now ? now + timeToLive : 0;
        long timestamp = forwards ? message.getJMSTimestamp() : now;
        for (Message each : List.of(message, copy)) {
            each.setJMSDestination(target);
            each.setJMSDeliveryMode(deliveryMode);
            each.setJMSPriority(priority);
            each.setJMSTimestamp(timestamp);
            each.setJMSExpiration(expiration);
        }
        options.applyTo(copy);
        copy.setRedeliveryCounter(0);
        copy.setProducerId(info.getProducerId());
        copy.setTransactionId(owner.joinTransaction());
        copy.setMessageId(new MessageId(info.getProducerId(), getMessageSequence()));
        if (forwards) {
            copy.getMessageId().setTextView(message.getJMSMessageID());
        }
        putWhenThereIsRoom(copy);
        message.setJMSMessageID(copy.getJMSMessageID());
        if (message instanceof ActiveMQMessage) {
            message.setJMSDeliveryTime(now + Math.max(options.timeToDeliver, 0));
        }
    }

    private ActiveMQDestination target(Destination destination) throws JMSException {
        ActiveMQDestination own = info.getDestination();
        ActiveMQDestination target = Destinations.adopt(ActiveMQDestination.transform(destination));
        if (target == null) {
            throw new InvalidDestinationException("The message has no destination");
        } else if (own != null && !own.equals(target)) {
            throw new UnsupportedOperationException("This producer sends only to " + own);
        }
        return target;
    }

    /**
     * The client keeps each send of a transaction, refused or not, to repeat it after a reconnection. The gateway
     * takes no message with a structure, so that transaction then rolls back, and cannot commit what was refused.
     */
    private void attempt(ActiveMQMessage message) throws JMSException {
        try {
            owner.getConnection().syncSendPacket(message);
        } catch (JMSException refusal) {
            message.setDataStructure(message.getProducerId());
            throw refusal;
        }
    }

    private void putWhenThereIsRoom(ActiveMQMessage message) throws JMSException {
        long start = System.nanoTime();
        while (true) {
            try {
                attempt((ActiveMQMessage) message.copy());
                return;
            } catch (ResourceAllocationException full) {
                long left = options.sendTimeout - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
                if (left <= 0) {
                    throw full;
                }
                try {
                    Thread.sleep(Math.min(left, FULL_PAUSE_MILLIS));
                } catch (InterruptedException interruption) {
                    Thread.currentThread().interrupt();
                    throw full;
                }
            }
        }
    }
}
