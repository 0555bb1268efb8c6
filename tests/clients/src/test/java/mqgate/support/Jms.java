package mqgate.support;

import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.ibm.mq.MQException;
import com.ibm.mq.jmqi.JmqiException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.QueueBrowser;
import javax.jms.Session;
import javax.jms.TextMessage;

/** The JMS steps that many tests share. */
public final class Jms {
    private Jms() {
    }

    /** Sends each text as a persistent message. */
    public static void send(Session session, String queue, String... texts) throws JMSException {
        for (String text : texts) {
            send(session, queue, session.createTextMessage(text));
        }
    }

    public static void send(Session session, String queue, Message message) throws JMSException {
        try (MessageProducer producer = session.createProducer(session.createQueue(queue))) {
            producer.send(message);
        }
    }

    /** Waits for the next message, which must come. */
    public static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.DEADLINE.toMillis());
        assertNotNull(message, "no message came");
        return message;
    }

    public static Message receive(Session session, String queue) throws JMSException {
        return receive(session, queue, 1).get(0);
    }

    /** Waits for that many messages, which must come. */
    public static List<Message> receive(Session session, String queue, int count) throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(session.createQueue(queue))) {
            return receive(consumer, count);
        }
    }

    public static List<Message> receive(MessageConsumer consumer, int count) throws JMSException {
        List<Message> messages = new ArrayList<>();
        while (messages.size() < count) {
            messages.add(receive(consumer));
        }
        return messages;
    }

    /** Takes what is on the queue now, without waiting. */
    public static List<Message> drain(Session session, String queue) throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(session.createQueue(queue))) {
            return drain(consumer);
        }
    }

    public static List<Message> drain(MessageConsumer consumer) throws JMSException {
        List<Message> messages = new ArrayList<>();
        for (Message message = consumer.receiveNoWait(); message != null; message = consumer.receiveNoWait()) {
            messages.add(message);
        }
        return messages;
    }

    public static List<Message> browse(Session session, String queue) throws JMSException {
        try (QueueBrowser browser = session.createBrowser(session.createQueue(queue))) {
            Enumeration<?> messages = browser.getEnumeration();
            return Collections.list(messages).stream().map(Message.class::cast).toList();
        }
    }

    public static List<String> texts(List<Message> messages) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message : messages) {
            // On a channel without sharing, the client's getBody gives null.
            texts.add(message instanceof TextMessage text ? text.getText() : message.getBody(String.class));
        }
        return texts;
    }

    /** The MQ reason code behind an exception of IBM's client. */
    public static int reason(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof MQException exception) {
                return exception.getReason();
            }
            if (cause instanceof JmqiException exception) {
                return exception.getReason();
            }
        }
        throw new AssertionError("no reason code in " + failure, failure);
    }

    /** Closes something whose connection the test has broken on purpose. */
    public static void abandon(AutoCloseable broken) {
        try {
            broken.close();
        } catch (Exception expected) {
            // The client frees its threads and then reports the break.
        }
    }
}
