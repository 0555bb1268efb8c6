package mqgate.weblogic;

import javax.jms.CompletionListener;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.Queue;
import javax.jms.QueueSender;
import javax.jms.Topic;
import javax.jms.TopicPublisher;
import weblogic.jms.extensions.WLMessageProducer;

/** It cannot extend ActiveMQ's producer, whose {@code getSendTimeout} has another type. */
public final class AdapterProducer implements WLMessageProducer, QueueSender, TopicPublisher {
    private final Sender sender;

    AdapterProducer(Sender sender) {
        this.sender = sender;
    }

    private Destination ownDestination() throws JMSException {
        Destination destination = getDestination();
        if (destination == null) {
            throw new UnsupportedOperationException("This producer has no destination of its own");
        }
        return destination;
    }

    @Override
    public void send(Message message) throws JMSException {
        send(ownDestination(), message);
    }

    @Override
    public void send(Message message, int mode, int priority, long timeToLive) throws JMSException {
        send(ownDestination(), message, mode, priority, timeToLive);
    }

    @Override
    public void send(Destination destination, Message message) throws JMSException {
        send(destination, message, getDeliveryMode(), getPriority(), getTimeToLive());
    }

    @Override
    public void send(Destination destination, Message message, int mode, int priority, long timeToLive)
            throws JMSException {
        sender.transmit(destination, message, mode, priority, timeToLive, false);
    }

    @Override
    public void forward(Message message) throws JMSException {
        forward(ownDestination(), message);
    }

    @Override
    public void forward(Message message, int mode, int priority, long timeToLive) throws JMSException {
        forward(ownDestination(), message, mode, priority, timeToLive);
    }

    @Override
    public void forward(Destination destination, Message message) throws JMSException {
        forward(destination, message, getDeliveryMode(), getPriority(), getTimeToLive());
    }

    @Override
    public void forward(Destination destination, Message message, int mode, int priority, long timeToLive)
            throws JMSException {
        sender.transmit(destination, message, mode, priority, timeToLive, true);
    }

    @Override
    public void send(Queue queue, Message message) throws JMSException {
        send((Destination) queue, message);
    }

    @Override
    public void send(Queue queue, Message message, int mode, int priority, long timeToLive) throws JMSException {
        send((Destination) queue, message, mode, priority, timeToLive);
    }

    @Override
    public void publish(Message message) throws JMSException {
        send(message);
    }

    @Override
    public void publish(Message message, int mode, int priority, long timeToLive) throws JMSException {
        send(message, mode, priority, timeToLive);
    }

    @Override
    public void publish(Topic topic, Message message) throws JMSException {
        send(topic, message);
    }

    @Override
    public void publish(Topic topic, Message message, int mode, int priority, long timeToLive) throws JMSException {
        send(topic, message, mode, priority, timeToLive);
    }

    @Override
    public void send(Message message, CompletionListener listener) {
        throw noCompletionListeners();
    }

    @Override
    public void send(Message message, int mode, int priority, long timeToLive, CompletionListener listener) {
        throw noCompletionListeners();
    }

    @Override
    public void send(Destination destination, Message message, CompletionListener listener) {
        throw noCompletionListeners();
    }

    @Override
    public void send(Destination destination, Message message, int mode, int priority, long timeToLive,
            CompletionListener listener) {
        throw noCompletionListeners();
    }

    private static RuntimeException noCompletionListeners() {
        return new UnsupportedOperationException("mqgate's adapter cannot send with a CompletionListener");
    }

    @Override
    public void setUnitOfOrder() throws JMSException {
        setUnitOfOrder(SendOptions.generatedUnit());
    }

    @Override
    public String getUnitOfOrder() {
        return sender.options.unitOfOrder;
    }

    @Override
    public void setUnitOfOrder(String name) throws JMSException {
        sender.options.setUnitOfOrder(name);
    }

    @Override
    public long getTimeToDeliver() {
        return sender.options.timeToDeliver;
    }

    @Override
    public void setTimeToDeliver(long millis) throws JMSException {
        sender.options.setTimeToDeliver(millis);
    }

    @Override
    public long getDeliveryDelay() {
        return sender.options.timeToDeliver;
    }

    @Override
    public void setDeliveryDelay(long millis) throws JMSException {
        sender.options.setTimeToDeliver(millis);
    }

    @Override
    public int getRedeliveryLimit() {
        return sender.options.redeliveryLimit;
    }

    @Override
    public void setRedeliveryLimit(int limit) throws JMSException {
        sender.options.setRedeliveryLimit(limit);
    }

    @Override
    public long getSendTimeout() {
        return sender.options.sendTimeout;
    }

    @Override
    public void setSendTimeout(long millis) throws JMSException {
        sender.options.setSendTimeout(millis);
    }

    @Override
    public int getCompressionThreshold() {
        return sender.options.compressionThreshold;
    }

    @Override
    public void setCompressionThreshold(int bytes) throws JMSException {
        sender.options.setCompressionThreshold(bytes);
    }

    @Override
    public int getDeliveryMode() throws JMSException {
        return sender.getDeliveryMode();
    }

    @Override
    public void setDeliveryMode(int mode) throws JMSException {
        sender.setDeliveryMode(mode);
    }

    @Override
    public int getPriority() throws JMSException {
        return sender.getPriority();
    }

    @Override
    public void setPriority(int priority) throws JMSException {
        sender.setPriority(priority);
    }

    @Override
    public long getTimeToLive() throws JMSException {
        return sender.getTimeToLive();
    }

    @Override
    public void setTimeToLive(long millis) throws JMSException {
        sender.setTimeToLive(millis);
    }

    @Override
    public boolean getDisableMessageID() throws JMSException {
        return sender.getDisableMessageID();
    }

    @Override
    public void setDisableMessageID(boolean hint) throws JMSException {
        sender.setDisableMessageID(hint);
    }

    @Override
    public boolean getDisableMessageTimestamp() throws JMSException {
        return sender.getDisableMessageTimestamp();
    }

    @Override
    public void setDisableMessageTimestamp(boolean hint) throws JMSException {
        sender.setDisableMessageTimestamp(hint);
    }

    @Override
    public Destination getDestination() throws JMSException {
        return sender.getDestination();
    }

    @Override
    public Queue getQueue() throws JMSException {
        return (Queue) getDestination();
    }

    @Override
    public Topic getTopic() throws JMSException {
        return (Topic) getDestination();
    }

    @Override
    public void close() throws JMSException {
        sender.close();
    }
}
