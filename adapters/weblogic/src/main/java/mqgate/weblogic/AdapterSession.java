package mqgate.weblogic;

import java.io.IOException;
import java.io.Serializable;
import javax.jms.BytesMessage;
import javax.jms.Destination;
import javax.jms.ExceptionListener;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageListener;
import javax.jms.ObjectMessage;
import javax.jms.Queue;
import javax.jms.QueueBrowser;
import javax.jms.QueueReceiver;
import javax.jms.QueueSender;
import javax.jms.QueueSession;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import javax.jms.Topic;
import javax.jms.TopicPublisher;
import javax.jms.TopicSession;
import javax.jms.TopicSubscriber;
import javax.jms.TransactionRolledBackException;
import javax.jms.XAQueueSession;
import javax.jms.XATopicSession;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.MessageAck;
import org.apache.activemq.command.MessageDispatch;
import org.apache.activemq.command.SessionId;
import org.apache.activemq.command.TransactionId;
import org.apache.activemq.util.JMSExceptionSupport;
import weblogic.jms.extensions.ConsumerClosedException;
import weblogic.jms.extensions.WLQueueSession;
import weblogic.jms.extensions.WLTopicSession;
import weblogic.jms.extensions.XMLMessage;

/** One class for every kind of session, since applications cast freely between them. */
public final class AdapterSession extends ActiveMQSession
        implements WLQueueSession, WLTopicSession, XAQueueSession, XATopicSession {
    /** As the cause of a poison acknowledgement, before a delay in milliseconds, it asks for redelivery. */
    private static final String RETURN = "mqgate-return ";
    private static final int PREFETCH_MAX = 1000;

    /** What its producers start with. A generated unit of order is the session's. */
    final SendOptions sendDefaults;
    private final AdapterConnection owner;
    private final int statedMode;
    private volatile long redeliveryDelay;
    private volatile ExceptionListener exceptionListener;
    private int messagesMaximum;
    private int overrunPolicy = KEEP_OLD;
    private AdapterSession browsing;

    AdapterSession(AdapterConnection owner, SessionId id, boolean transacted, int mode) throws JMSException {
        super(owner, id, transacted ? SESSION_TRANSACTED : workingMode(mode), true, true);
        this.owner = owner;
        statedMode = transacted ? SESSION_TRANSACTED : mode;
        sendDefaults = new SendOptions(owner.settings);
        redeliveryDelay = owner.settings.number("default-redelivery-delay", 0);
        messagesMaximum = (int) owner.settings.number("messages-maximum", 10);
    }

    /** Lazy acknowledgements would hold a unit of order, and 4 means something else to ActiveMQ. */
    private static int workingMode(int mode) throws JMSException {
        switch (mode) {
            case CLIENT_ACKNOWLEDGE:
                return mode;
            // Applications pass 0 where they think that the mode does not matter.
            case SESSION_TRANSACTED:
            case AUTO_ACKNOWLEDGE:
            case DUPS_OK_ACKNOWLEDGE:
            case NO_ACKNOWLEDGE:
            case MULTICAST_NO_ACKNOWLEDGE:
                return AUTO_ACKNOWLEDGE;
            default:
                throw new JMSException(mode + " is not an acknowledge mode");
        }
    }

    @Override
    public int getAcknowledgeMode() throws JMSException {
        checkClosed();
        return statedMode;
    }

    @Override
    public Queue createQueue(String name) throws JMSException {
        return (Queue) find("queue", name);
    }

    @Override
    public Topic createTopic(String name) throws JMSException {
        return (Topic) find("topic", name);
    }

    private Destination find(String kind, String name) throws JMSException {
        checkClosed();
        Binding binding = name == null ? Binding.NONE : owner.ask(kind, name);
        if (!binding.kind().endsWith(kind)) {
            throw new InvalidDestinationException("The gateway has no " + kind + " named \"" + name + "\"");
        }
        return binding.destination();
    }

    @Override
    public AdapterProducer createProducer(Destination destination) throws JMSException {
        return new AdapterProducer(newSender(destination));
    }

    Sender newSender(Destination destination) throws JMSException {
        checkClosed();
        return new Sender(this, getNextProducerId(), Destinations.adopt(ActiveMQDestination.transform(destination)));
    }

    @Override
    public QueueSender createSender(Queue queue) throws JMSException {
        return createProducer(queue);
    }

    @Override
    public TopicPublisher createPublisher(Topic topic) throws JMSException {
        return createProducer(topic);
    }

    /** The transaction that a send joins, if any. */
    TransactionId joinTransaction() throws JMSException {
        doStartTransaction();
        return getTransactionContext().getTransactionId();
    }

    private AdapterConsumer consume(Destination destination, String subscription, String selector, boolean noLocal)
            throws JMSException {
        checkClosed();
        AdapterConsumer consumer = new AdapterConsumer(this, getNextConsumerId(),
                Destinations.adopt(ActiveMQDestination.transform(destination)), subscription, selector, noLocal);
        owner.noteConsumer();
        return consumer;
    }

    /** The superclass's other forms all come here. */
    @Override
    public MessageConsumer createConsumer(Destination destination, String selector, boolean noLocal,
            MessageListener listener) throws JMSException {
        AdapterConsumer consumer = consume(destination, null, selector, noLocal);
        consumer.setMessageListener(listener);
        return consumer;
    }

    @Override
    public QueueReceiver createReceiver(Queue queue, String selector) throws JMSException {
        return consume(queue, null, selector, false);
    }

    @Override
    public TopicSubscriber createSubscriber(Topic topic, String selector, boolean noLocal) throws JMSException {
        return consume(topic, null, selector, noLocal);
    }

    @Override
    public TopicSubscriber createDurableSubscriber(Topic topic, String name, String selector, boolean noLocal)
            throws JMSException {
        owner.checkClientIDWasManuallySpecified();
        return consume(topic, name, selector, noLocal);
    }

    /** ActiveMQ's browser commits its session's transaction, and finds nothing until the connection is started. */
    @Override
    public QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
        checkClosed();
        if (browsing == null) {
            browsing = owner.createSession(false, AUTO_ACKNOWLEDGE);
        }
        return browsing.browseHere(queue, selector);
    }

    private QueueBrowser browseHere(Queue queue, String selector) throws JMSException {
        start();
        return super.createBrowser(queue, selector);
    }

    /** The superclass goes by the connection, which may be stopped while a session for browsing runs. */
    @Override
    protected void addConsumer(ActiveMQMessageConsumer consumer) throws JMSException {
        super.addConsumer(consumer);
        if (started.get()) {
            consumer.start();
        }
    }

    @Override
    public void close() throws JMSException {
        try {
            super.close();
        } finally {
            if (browsing != null) {
                browsing.close();
            }
        }
    }

    /** The answer to a pull must get through while the connection is stopped, or its receive could not time out. */
    @Override
    public void dispatch(MessageDispatch dispatch) {
        for (ActiveMQMessageConsumer consumer : consumers) {
            if (consumer.getConsumerId().equals(dispatch.getConsumerId()) && consumer instanceof AdapterConsumer
                    && ((AdapterConsumer) consumer).hasOnlyPulled()) {
                consumer.dispatch(dispatch);
                return;
            }
        }
        super.dispatch(dispatch);
    }

    @Override
    protected void sendAck(MessageAck ack, boolean lazy) throws JMSException {
        if (ack.isPoisonAck()) {
            ack.setPoisonCause(new Throwable(RETURN + redeliveryDelay));
        }
        super.sendAck(ack, lazy);
    }

    /** ActiveMQ reports a commit whose answer was lost as rolled back, which would make an application repeat it. */
    @Override
    public void commit() throws JMSException {
        try {
            super.commit();
        } catch (TransactionRolledBackException cause) {
            if (String.valueOf(cause.getMessage()).contains("in doubt")) {
                throw JMSExceptionSupport.create("The connection was lost: the commit may or may not have happened",
                        (Throwable) cause);
            }
            throw cause;
        }
    }

    @Override
    public void acknowledge() throws JMSException {
        checkClosed();
        if (isClientAcknowledge()) {
            super.acknowledge();
        }
    }

    @Override
    public void acknowledge(Message message) throws JMSException {
        acknowledge();
    }

    @Override
    public void unsubscribe(Topic topic, String name) throws JMSException {
        unsubscribe(name);
    }

    @Override
    public long getRedeliveryDelay() {
        return redeliveryDelay;
    }

    @Override
    public void setRedeliveryDelay(long millis) throws JMSException {
        long delay = SendOptions.atLeast(-1, millis, "redelivery delay");
        redeliveryDelay = delay < 0 ? owner.settings.number("default-redelivery-delay", 0) : delay;
    }

    @Override
    public int getMessagesMaximum() {
        return messagesMaximum;
    }

    @Override
    public void setMessagesMaximum(int count) throws JMSException {
        messagesMaximum = count == -1 ? count : (int) SendOptions.atLeast(1, count, "maximum of messages");
    }

    int listenerPrefetch() {
        return messagesMaximum < 1 ? PREFETCH_MAX : Math.min(messagesMaximum, PREFETCH_MAX);
    }

    @Override
    public int getOverrunPolicy() {
        return overrunPolicy;
    }

    @Override
    public void setOverrunPolicy(int policy) {
        overrunPolicy = policy;
    }

    @Override
    public void setExceptionListener(ExceptionListener listener) {
        exceptionListener = listener;
    }

    void reportLostConsumers(IOException cause) {
        ExceptionListener listener = exceptionListener;
        if (listener != null && !owner.isClosing()) {
            for (ActiveMQMessageConsumer consumer : consumers) {
                JMSException loss = new ConsumerClosedException(consumer, "The connection was lost: " + cause);
                owner.runInBackground(() -> listener.onException(loss));
            }
        }
    }

    @Override
    public Session getSession() {
        return this;
    }

    @Override
    public QueueSession getQueueSession() {
        return this;
    }

    @Override
    public TopicSession getTopicSession() {
        return this;
    }

    @Override
    public XAResource getXAResource() {
        return getTransactionContext();
    }

    private <T extends ActiveMQMessage> T configured(T message) throws JMSException {
        configureMessage(message);
        return message;
    }

    @Override
    public Message createMessage() throws JMSException {
        return configured(new Messages.Empty());
    }

    @Override
    public BytesMessage createBytesMessage() throws JMSException {
        return configured(new Messages.Bytes());
    }

    @Override
    public MapMessage createMapMessage() throws JMSException {
        return configured(new Messages.Mapped());
    }

    @Override
    public StreamMessage createStreamMessage() throws JMSException {
        return configured(new Messages.Streamed());
    }

    @Override
    public ObjectMessage createObjectMessage() throws JMSException {
        return configured(new Messages.Serialised());
    }

    @Override
    public ObjectMessage createObjectMessage(Serializable object) throws JMSException {
        ObjectMessage message = createObjectMessage();
        message.setObject(object);
        return message;
    }

    @Override
    public TextMessage createTextMessage() throws JMSException {
        return configured(new Messages.Text());
    }

    @Override
    public TextMessage createTextMessage(String text) throws JMSException {
        TextMessage message = createTextMessage();
        message.setText(text);
        return message;
    }

    @Override
    public XMLMessage createXMLMessage() throws JMSException {
        return configured(new Messages.Xml());
    }

    @Override
    public XMLMessage createXMLMessage(String xml) throws JMSException {
        XMLMessage message = createXMLMessage();
        message.setText(xml);
        return message;
    }
}
