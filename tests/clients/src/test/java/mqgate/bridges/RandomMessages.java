package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.GregorianCalendar;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.jms.BytesMessage;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageEOFException;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;

/** Makes random messages, and describes all that a receiver sees of one. */
final class RandomMessages {
    private static final List<String> PIECES =
            List.of("a", "%0A", "\n", "\t", "é", "😀", "\"", "<b>", "&", " ", "\u0085");
    private static final List<String> NAMES = List.of("region", "CC", "mq_types", "mq_app_x", "größe", "$n", "BEA_x");
    /** The user does not cross a route; the others differ between two sends. */
    private static final Set<String> INCOMPARABLE = Set.of("JMSXUserID", "JMS_IBM_PutDate", "JMS_IBM_PutTime",
            "JMS_IBM_MsgToken");

    private final Random random;

    RandomMessages(Random random) {
        this.random = random;
    }

    private <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    private String text(int piecesMax) {
        return random.ints(random.nextInt(piecesMax)).mapToObj(n -> any(PIECES)).collect(Collectors.joining());
    }

    private byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    private Object property() {
        return any(List.of(random.nextBoolean(), (byte) random.nextInt(), (short) random.nextInt(), random.nextInt(),
                random.nextLong(), Float.intBitsToFloat(random.nextInt()), Double.longBitsToDouble(random.nextLong()),
                Double.NaN, Float.NEGATIVE_INFINITY, text(6), text(6)));
    }

    private Object item() {
        return any(List.of(property(), property(), 'é', bytes(3)));
    }

    Message jms(Session session) throws JMSException {
        Message message = any(List.of(session.createMessage(), session.createTextMessage(text(50)),
                session.createBytesMessage(), session.createObjectMessage(text(5)), session.createMapMessage(),
                session.createStreamMessage()));
        for (int count = random.nextInt(6); count > 0; count--) {
            message.setObjectProperty(any(NAMES), property());
            if (message instanceof BytesMessage bytes) {
                bytes.writeBytes(bytes(20));
            } else if (message instanceof MapMessage map) {
                map.setObject(any(NAMES), item());
            } else if (message instanceof StreamMessage stream) {
                stream.writeObject(item());
            }
        }
        message.setJMSCorrelationID(any(Arrays.asList(null, "c" + text(300), "ID:" + hex(bytes(24)))));
        message.setJMSType(any(Arrays.asList(null, "t" + text(300))));
        if (random.nextBoolean()) {
            message.setStringProperty("JMSXGroupID", "g" + text(20));
            message.setIntProperty("JMSXGroupSeq", random.nextInt(1, 9));
            message.setBooleanProperty("JMS_IBM_Last_Msg_In_Group", random.nextBoolean());
        }
        return message;
    }

    /** Without an RFH2. */
    MQMessage plain() throws IOException {
        MQMessage message = Mqi.message(CMQC.MQFMT_STRING, 1208, text(50).getBytes(UTF_8));
        if (random.nextBoolean()) {
            message = Mqi.message(any(List.of(CMQC.MQFMT_NONE, "PAYROLL")), any(List.of(37, 500, 819)), bytes(30));
            message.encoding = any(List.of(273, 546, 785));
        }
        message.messageType = any(List.of(CMQC.MQMT_DATAGRAM, CMQC.MQMT_REPLY, CMQC.MQMT_REPORT, 70_000));
        message.feedback = any(List.of(CMQC.MQFB_NONE, CMQC.MQFB_PAN, 70_000));
        message.report = any(List.of(0, CMQC.MQRO_PASS_CORREL_ID, CMQC.MQRO_DISCARD_MSG | CMQC.MQRO_PASS_MSG_ID));
        message.priority = random.nextInt(10);
        message.persistence = random.nextInt(2);
        message.expiry = any(List.of(CMQC.MQEI_UNLIMITED, 6000));
        message.messageId = bytes(24);
        message.correlationId = any(List.of(new byte[24], bytes(24)));
        message.accountingToken = bytes(32);
        message.applicationIdData = any(List.of("", "branch 17"));
        message.applicationOriginData = any(List.of("", "till"));
        message.putApplicationName = any(List.of("", "PAYROLL.EXE"));
        message.putApplicationType = random.nextInt(30);
        message.putDateTime = new GregorianCalendar();
        message.putDateTime.setTimeInMillis(random.nextLong(2_000_000_000_000L));
        if (random.nextBoolean()) {
            message.groupId = bytes(24);
            message.messageSequenceNumber = random.nextInt(1, 9);
            message.messageFlags = any(List.of(CMQC.MQMF_MSG_IN_GROUP, CMQC.MQMF_LAST_MSG_IN_GROUP));
        }
        return message;
    }

    static List<Object> describe(MQMessage it) throws IOException {
        return List.of(hex(Mqi.data(it)), it.format, it.characterSet, it.encoding, it.messageType, it.feedback,
                it.report, it.priority, it.persistence, it.expiry > 0, hex(it.messageId), hex(it.correlationId),
                hex(it.accountingToken), it.applicationIdData, it.applicationOriginData, it.putApplicationName,
                it.putApplicationType, it.putDateTime.getTimeInMillis(), hex(it.groupId), it.messageSequenceNumber,
                it.messageFlags, it.offset, it.originalLength, it.replyToQueueName);
    }

    static List<Object> describe(Message message) throws JMSException {
        Map<Object, String> properties = new TreeMap<>();
        for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
            properties.put(name, typed(message.getObjectProperty((String) name)));
        }
        properties.keySet().removeAll(INCOMPARABLE);
        if (message.getStringProperty("JMS_IBM_Format").isBlank()) {
            // A documented difference.
            properties.remove("JMS_IBM_Character_Set");
        }
        return Arrays.asList(message.getClass(), body(message), properties, message.getJMSCorrelationID(),
                message.getJMSType(), message.getJMSPriority(), message.getJMSDeliveryMode(),
                message.getJMSExpiration() > 0, message.getJMSReplyTo());
    }

    private static Object body(Message message) throws JMSException {
        Map<Object, String> items = new TreeMap<>();
        if (message instanceof TextMessage text) {
            return text.getText();
        } else if (message instanceof BytesMessage) {
            return typed(message.getBody(byte[].class));
        } else if (message instanceof ObjectMessage object) {
            return object.getObject();
        } else if (message instanceof MapMessage map) {
            for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) {
                items.put(name, typed(map.getObject((String) name)));
            }
        } else if (message instanceof StreamMessage stream) {
            try {
                while (true) {
                    items.put(items.size(), typed(stream.readObject()));
                }
            } catch (MessageEOFException end) {
                return items;
            }
        }
        return items;
    }

    private static String typed(Object value) {
        return value == null ? null : value.getClass().getSimpleName() + " " + (value instanceof byte[] bytes
                ? hex(bytes) : value);
    }

    private static String hex(byte[] bytes) {
        return HexFormat.of().formatHex(bytes);
    }
}
