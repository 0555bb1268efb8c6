package mqgate.weblogic;

import java.util.concurrent.TimeUnit;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageListener;
import javax.jms.Queue;
import javax.jms.QueueReceiver;
import javax.jms.Topic;
import javax.jms.TopicSubscriber;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ConsumerControl;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.MessageDispatch;
import org.apache.activemq.util.JMSExceptionSupport;

/**
 * Asks the gateway for each message that {@code receive} returns, so that none waits here while another consumer is
 * idle, and a transaction can take several of one unit. A listener prefetches.
 */
public final class AdapterConsumer extends ActiveMQMessageConsumer implements QueueReceiver, TopicSubscriber {
    private static final long FOR_EVER = Long.MAX_VALUE;
    /** How long a receive outlasts its timeout when the gateway does not answer. */
    private static final long PATIENCE_MILLIS = 60_000;
    private static final long PULL_FOR_EVER = 0;
    private static final long PULL_AT_ONCE = -1;

    private volatile boolean hasListened;
    /** Guarded by the mutex of {@code unconsumedMessages}. */
    private boolean awaitsAnswer;

    AdapterConsumer(AdapterSession session, ConsumerId id, ActiveMQDestination destination, String subscription,
            String selector, boolean noLocal) throws JMSException {
        super(session, id, destination, subscription, selector, 0, 0, noLocal, false, true, null);
        // The gateway has only just checked what it answers a pull with.
        setConsumerExpiryCheckEnabled(false);
    }

    boolean hasOnlyPulled() {
        return !hasListened;
    }

    @Override
    public void setMessageListener(MessageListener listener) throws JMSException {
        checkClosed();
        if (listener == null && !hasMessageListener()) {
            return;
        }
        int prefetch = ((AdapterSession) session).listenerPrefetch();
        hasListened = true;
        info.setPrefetchSize(prefetch);
        super.setMessageListener(listener);
        setConsumerExpiryCheckEnabled(listener != null);
        info.setPrefetchSize(listener == null ? 0 : prefetch);

        ConsumerControl control = new ConsumerControl();
        control.setConsumerId(getConsumerId());
        control.setDestination(getDestination());
        control.setPrefetch(info.getPrefetchSize());
        session.asyncSendPacket(control);
    }

    @Override
    public void dispatch(MessageDispatch dispatch) {
        // In one step, or the next receive could take this for the answer to its own pull.
        synchronized (unconsumedMessages.getMutex()) {
            if (dispatch.getMessage() != null) {
                super.dispatch(dispatch);
            }
            awaitsAnswer = false;
            unconsumedMessages.getMutex().notifyAll();
        }
    }

    @Override
    public Message receive() throws JMSException {
        return take(FOR_EVER);
    }

    @Override
    public Message receive(long timeout) throws JMSException {
        return take(timeout == 0 ? FOR_EVER : Math.max(timeout, 0));
    }

    @Override
    public Message receiveNoWait() throws JMSException {
        return take(0);
    }

    /** ActiveMQ's own pull ignores its timeout while the connection is stopped. */
    private Message take(long timeout) throws JMSException {
        checkClosed();
        checkMessageListener();
        long start = System.nanoTime();
        boolean hasAsked = false;
        Object mutex = unconsumedMessages.getMutex();
        while (!unconsumedMessages.isClosed()) {
            long left = timeout - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
            synchronized (mutex) {
                boolean isRunning = unconsumedMessages.isRunning();
                boolean isPulling = hasAsked && awaitsAnswer;
                if (unconsumedMessages.isClosed()) {
                    break;
                } else if (isRunning && !unconsumedMessages.isEmpty()) {
                    return super.receiveNoWait();
                } else if (isPulling ? left <= -PATIENCE_MILLIS : left <= 0 && (hasAsked || !isRunning)) {
                    return null;
                } else if (isPulling || !isRunning) {
                    await(mutex, left > 0 ? left : left + PATIENCE_MILLIS);
                    continue;
                }
                awaitsAnswer = true;
                hasAsked = true;
            }
            sendPullCommand(left <= 0 ? PULL_AT_ONCE : timeout == FOR_EVER ? PULL_FOR_EVER : left);
        }
        if (getFailureError() != null) {
            throw JMSExceptionSupport.create(getFailureError());
        }
        return null;
    }

    private static void await(Object mutex, long millis) throws JMSException {
        try {
            mutex.wait(millis);
        } catch (InterruptedException cause) {
            Thread.currentThread().interrupt();
            throw JMSExceptionSupport.create(cause);
        }
    }

    @Override
    public Queue getQueue() throws JMSException {
        checkClosed();
        return (Queue) getDestination();
    }

    @Override
    public Topic getTopic() throws JMSException {
        checkClosed();
        return (Topic) getDestination();
    }

    @Override
    public boolean getNoLocal() throws JMSException {
        checkClosed();
        return isNoLocal();
    }
}
