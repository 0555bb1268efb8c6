package mqgate.reports;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.util.Arrays;
import java.util.stream.Stream;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.StreamMessage;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** IBM's JMS client reads every shape of report, and shows the report's own correlation id. */
@Tag("core")
class JmsReportsTest extends WithReports {
    private static final String TEXT = "\u20ac".repeat(50);
    /** Longer than the descriptor's field, so that only the RFH2 holds all of it. */
    private static final String CORRELATION = "an order number that is longer than 24 bytes";

    enum Body {
        NONE, BYTES, MAP, STREAM, OBJECT,
        UTF8_TEXT(TEXT, 33),
        UTF16_TEXT("\ud83d\udcb6".repeat(40), 48),
        SHIFT_JIS_TEXT("a" + "\u3042".repeat(60), 50);

        /** Byte 100 of it falls inside a character. */
        final String text;
        /** How many of its chars come before that one. */
        final int kept;

        Body() {
            this(null, 0);
        }

        Body(String text, int kept) {
            this.text = text;
            this.kept = kept;
        }
    }

    static Stream<Arguments> shapes() {
        return Stream.of(Body.values()).flatMap(body -> Stream.of(Level.values())
                .flatMap(level -> Stream.of(false, true).map(passes -> Arguments.of(body, level, passes))));
    }

    @ParameterizedTest(name = "{0} {1}, passing the correlation id: {2}")
    @MethodSource("shapes")
    void everyKindIsReadable(Body body, Level level, boolean passes) throws Exception {
        try (Connection connection = gateway.connect()) {
            Session session = connection.createSession();
            subscribeFullQueue();
            for (Kind kind : Kind.values()) {
                Message original = create(session, body);
                original.setJMSCorrelationID(CORRELATION);
                original.setJMSReplyTo(session.createQueue(REPLIES));
                original.setStringProperty("branch", "north");
                original.setIntProperty(property(kind), kind.option(level));
                original.setIntProperty(JmsConstants.JMS_IBM_REPORT_PASS_CORREL_ID,
                        passes ? CMQC.MQRO_PASS_CORREL_ID : CMQC.MQRO_NONE);
                try (MessageProducer producer = session.createProducer(
                        kind == Kind.EXCEPTION ? session.createTopic("news") : session.createQueue(QUEUE))) {
                    producer.setTimeToLive(kind == Kind.EXPIRATION ? 1 : 0);
                    producer.send(original);
                }
                if (kind == Kind.COA || kind == Kind.COD) {
                    Jms.receive(session, QUEUE);
                }

                Message report = Jms.receive(session, REPLIES);
                assertEquals(kind.feedback, report.getIntProperty(JmsConstants.JMS_IBM_FEEDBACK));
                assertEquals(CMQC.MQMT_REPORT, report.getIntProperty(JmsConstants.JMS_IBM_MSGTYPE));
                assertNotEquals(original.getJMSMessageID(), report.getJMSMessageID());
                if (!passes) {
                    assertEquals(original.getJMSMessageID(), report.getJMSCorrelationID());
                } else if (level == Level.PLAIN) {
                    assertArrayEquals(Arrays.copyOf(CORRELATION.getBytes(), 24), report.getJMSCorrelationIDAsBytes());
                } else {
                    assertEquals(CORRELATION, report.getJMSCorrelationID());
                }
                assertNull(report.getJMSReplyTo());
                assertEquals(0, report.getJMSExpiration());
                assertEquals(level == Level.PLAIN ? null : "north", report.getStringProperty("branch"));
                assertBody(body, level, report);
            }
        }
    }

    private static String property(Kind kind) {
        return switch (kind) {
            case COA -> JmsConstants.JMS_IBM_REPORT_COA;
            case COD -> JmsConstants.JMS_IBM_REPORT_COD;
            case EXPIRATION -> JmsConstants.JMS_IBM_REPORT_EXPIRATION;
            case EXCEPTION -> JmsConstants.JMS_IBM_REPORT_EXCEPTION;
        };
    }

    private static Message create(Session session, Body body) throws JMSException {
        switch (body) {
            case UTF8_TEXT:
                return session.createTextMessage(TEXT);
            case UTF16_TEXT, SHIFT_JIS_TEXT:
                Message text = session.createTextMessage(body.text);
                text.setIntProperty(JmsConstants.JMS_IBM_CHARACTER_SET, body == Body.UTF16_TEXT ? 1200 : 943);
                return text;
            case BYTES:
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes(BODY);
                return bytes;
            case MAP:
                MapMessage map = session.createMapMessage();
                map.setString("text", TEXT);
                return map;
            case STREAM:
                StreamMessage stream = session.createStreamMessage();
                stream.writeString(TEXT);
                return stream;
            case OBJECT:
                return session.createObjectMessage(TEXT);
            default:
                return session.createMessage();
        }
    }

    private static void assertBody(Body body, Level level, Message report) throws JMSException {
        boolean isFull = level == Level.WITH_FULL_DATA;
        if (level == Level.PLAIN || body == Body.NONE) {
            Object data = report.getBody(Object.class);
            assertEquals(0, data instanceof byte[] bytes ? bytes.length : data == null ? 0 : data.toString().length());
        } else if (body.text != null) {
            assertEquals(isFull ? body.text : body.text.substring(0, body.kept), report.getBody(String.class));
        } else if (body == Body.BYTES) {
            assertArrayEquals(Arrays.copyOf(BODY, level.length), report.getBody(byte[].class));
        } else if (!isFull && body != Body.OBJECT) {
            assertTrue(report.getBody(String.class).matches("<(map|stream)>.*\u20ac"), "the start of its markup");
        } else if (!isFull) {
            assertEquals(100, assertInstanceOf(BytesMessage.class, report).getBodyLength());
        } else if (body == Body.MAP) {
            assertEquals(TEXT, assertInstanceOf(MapMessage.class, report).getString("text"));
        } else if (body == Body.STREAM) {
            assertEquals(TEXT, assertInstanceOf(StreamMessage.class, report).readString());
        } else {
            assertEquals(TEXT, report.getBody(String.class));
        }
    }
}
