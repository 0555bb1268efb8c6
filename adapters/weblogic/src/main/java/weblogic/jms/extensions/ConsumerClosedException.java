package weblogic.jms.extensions;

import javax.jms.JMSException;
import javax.jms.MessageConsumer;

/** Tells a session's exception listener of a consumer that the application did not close. */
public class ConsumerClosedException extends JMSException {
    private static final long serialVersionUID = 1L;

    private final transient MessageConsumer consumer;

    public ConsumerClosedException(MessageConsumer consumer, String reason) {
        super(reason);
        this.consumer = consumer;
    }

    public MessageConsumer getConsumer() {
        return consumer;
    }
}
