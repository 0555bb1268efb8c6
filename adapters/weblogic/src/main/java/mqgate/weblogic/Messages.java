package mqgate.weblogic;

import java.io.IOException;
import java.io.Serializable;
import java.io.UTFDataFormatException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageFormatException;
import javax.jms.MessageProducer;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageTransformation;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.MessageTransformerSupport;
import org.apache.activemq.command.ActiveMQBytesMessage;
import org.apache.activemq.command.ActiveMQMapMessage;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQObjectMessage;
import org.apache.activemq.command.ActiveMQStreamMessage;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.DataArrayResponse;
import org.apache.activemq.command.DataStructure;
import org.apache.activemq.util.JMSExceptionSupport;
import org.apache.activemq.util.MarshallingSupport;
import org.fusesource.hawtbuf.UTF8Buffer;
import weblogic.jms.extensions.WLMessage;
import weblogic.jms.extensions.XMLMessage;

/** ActiveMQ's messages as {@link WLMessage}s. They are public so that frameworks can call them by reflection. */
public final class Messages {
    static final String UNIT_OF_ORDER = "JMS_BEA_UnitOfOrder";
    static final String REDELIVERY_LIMIT = "JMS_BEA_RedeliveryLimit";
    static final String DELAY = "AMQ_SCHEDULED_DELAY";
    private static final String IS_XML = "JMS_BEA_IsXML";
    private static final String UNREADABLE = "\ufffd";

    private Messages() {
    }

    public interface Extended extends WLMessage {
        @Override
        default String getUnitOfOrder() throws JMSException {
            return getStringProperty(UNIT_OF_ORDER);
        }

        @Override
        default int getJMSRedeliveryLimit() throws JMSException {
            return propertyExists(REDELIVERY_LIMIT) ? getIntProperty(REDELIVERY_LIMIT) : -1;
        }

        @Override
        default boolean getDDForwarded() {
            return false;
        }
    }

    public static final class Empty extends ActiveMQMessage implements Extended {
    }

    public static final class Bytes extends ActiveMQBytesMessage implements Extended {
    }

    public static final class Mapped extends ActiveMQMapMessage implements Extended {
    }

    public static final class Streamed extends ActiveMQStreamMessage implements Extended {
    }

    public static class Text extends ActiveMQTextMessage implements Extended {
    }

    public static final class Xml extends Text implements XMLMessage {
    }

    public static class Serialised extends ActiveMQObjectMessage implements Extended {
        Serialised() {
            setTrustAllPackages(true);
        }
    }

    /** A whole unit of work. Its list is made here, from messages: nothing is deserialised. */
    public static final class UnitOfWork extends Serialised {
        private final ArrayList<Message> parts = new ArrayList<>();

        private UnitOfWork(DataArrayResponse packed, ActiveMQConnection connection) throws JMSException {
            for (DataStructure item : packed.getData()) {
                ActiveMQMessage part = adopt((ActiveMQMessage) item, connection);
                part.setAcknowledgeCallback(this::acknowledge);
                parts.add(part);
            }
        }

        @Override
        public Serializable getObject() {
            return parts;
        }

        @Override
        protected <T> T doGetBody(Class<T> type) {
            return type.cast(parts);
        }
    }

    /** Converts each message just before the application gets it. */
    static final class Reception extends MessageTransformerSupport {
        @Override
        public Message consumerTransform(Session session, MessageConsumer consumer, Message message)
                throws JMSException {
            return adopt((ActiveMQMessage) message, ((ActiveMQSession) session).getConnection());
        }

        @Override
        public Message producerTransform(Session session, MessageProducer producer, Message message) {
            return message;
        }
    }

    private static ActiveMQMessage adopt(ActiveMQMessage received, ActiveMQConnection connection) throws JMSException {
        ActiveMQMessage message = blankLike(received, connection);
        message.setConnection(connection);
        message.setMessageId(received.getMessageId());
        message.setDestination(Destinations.adopt(received.getDestination()));
        message.setReplyTo(Destinations.adopt(received.getReplyTo()));
        message.setCorrelationId(received.getCorrelationId());
        message.setType(received.getType());
        message.setPersistent(received.isPersistent());
        message.setPriority(received.getPriority());
        message.setTimestamp(received.getTimestamp());
        message.setExpiration(received.getExpiration());
        message.setRedeliveryCounter(received.getRedeliveryCounter());
        message.setGroupID(received.getGroupID());
        message.setGroupSequence(received.getGroupSequence());
        message.setUserID(received.getUserID());
        message.setCompressed(received.isCompressed());
        message.setContent(received.getContent());
        message.setMarshalledProperties(received.getMarshalledProperties());
        message.setJMSDeliveryTime(received.getArrival() > 0 ? received.getArrival() : received.getTimestamp());
        try {
            repairStrings(message);
            // An application that copies every property must not pass these on.
            message.removeProperty(DELAY);
            message.removeProperty(IS_XML);
        } catch (IOException cause) {
            throw JMSExceptionSupport.create(cause);
        }
        message.setReadOnlyBody(true);
        message.setReadOnlyProperties(true);
        return message;
    }

    /** ActiveMQ's client writes properties in Java's modified UTF-8 and reads them as the standard kind. */
    private static void repairStrings(ActiveMQMessage message) throws IOException {
        for (Map.Entry<String, Object> property : new HashMap<>(message.getProperties()).entrySet()) {
            if (property.getValue() instanceof UTF8Buffer && property.getValue().toString().contains(UNREADABLE)) {
                UTF8Buffer text = (UTF8Buffer) property.getValue();
                try {
                    message.setProperty(property.getKey(), MarshallingSupport.convertUTF8WithBuf(
                            text.toByteArray(), new char[text.length], 0, text.length));
                } catch (UTFDataFormatException standard) {
                    // It came from another protocol, and really holds that character.
                }
            }
        }
    }

    private static ActiveMQMessage blankLike(ActiveMQMessage received, ActiveMQConnection connection)
            throws JMSException {
        // The gateway never relays this field, so no sender can forge a unit.
        if (received.getDataStructure() instanceof DataArrayResponse) {
            return new UnitOfWork((DataArrayResponse) received.getDataStructure(), connection);
        } else if (received instanceof TextMessage) {
            return received.propertyExists(IS_XML) ? new Xml() : new Text();
        } else if (received instanceof BytesMessage) {
            return new Bytes();
        } else if (received instanceof MapMessage) {
            return new Mapped();
        } else if (received instanceof StreamMessage) {
            return new Streamed();
        }
        return received instanceof ObjectMessage ? new Serialised() : new Empty();
    }

    static ActiveMQMessage copyToSend(Message message, ActiveMQConnection connection) throws JMSException {
        if (message == null) {
            throw new MessageFormatException("There is no message to send");
        } else if (message instanceof UnitOfWork) {
            throw new MessageFormatException("A unit of work cannot be sent as one message: send each of its parts");
        }
        ActiveMQMessage copy = (ActiveMQMessage) ActiveMQMessageTransformation.transformMessage(message, connection)
                .copy();
        copy.setConnection(connection);
        if (message instanceof XMLMessage) {
            copy.setObjectProperty(IS_XML, true, false);
        }
        return copy;
    }
}
