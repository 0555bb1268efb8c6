package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.ibm.mq.MQMessage;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.headers.MQRFH2;
import java.io.IOException;
import java.util.List;
import javax.jms.Message;
import mqgate.support.Jms;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What a program without JMS sees of a JMS message's RFH2 header. */
@Tag("core")
class PropertyHeaderTest extends WithGateway {
    private static final String BODY = "<a/>";

    @Override
    String mqsc() {
        return "DEFINE QLOCAL(BARE) PROPCTL(NONE)";
    }

    @Test
    void aGetWithoutPropertiesReturnsTheBodyAlone() throws Exception {
        MQMessage message = sendAndGet(QUEUE, CMQC.MQGMO_NO_PROPERTIES);
        assertBodyAlone(message);
        assertFalse(message.getPropertyNames("%").hasMoreElements());
    }

    @Test
    void propertiesInAHandleStayOutOfTheBody() throws Exception {
        MQMessage message = sendAndGet(QUEUE, CMQC.MQGMO_PROPERTIES_IN_HANDLE);
        assertBodyAlone(message);
        assertEquals("EU", message.getStringProperty("region"));
    }

    @Test
    void aGetThatAsksForTheHeaderHasItBeforeTheBody() throws Exception {
        MQMessage message = sendAndGet("BARE", CMQC.MQGMO_PROPERTIES_FORCE_MQRFH2);
        assertEquals(CMQC.MQFMT_RF_HEADER_2, message.format);
        assertEquals("EU", new MQRFH2(message).getFieldValue("usr", "region"));
        assertEquals(BODY, new String(data(message), UTF_8));
    }

    @Test
    void aStringWithoutAHeaderReachesJmsAsText() throws Exception {
        MQMessage message = messageOf("Grüße".getBytes(UTF_8));
        message.format = CMQC.MQFMT_STRING;
        message.characterSet = 1208;
        open(QUEUE).put(message);
        assertEquals(List.of("Grüße"), drain(QUEUE));
    }

    private MQMessage sendAndGet(String queue, int options) throws Exception {
        Message message = session.createTextMessage(BODY);
        message.setStringProperty("region", "EU");
        Jms.send(session, queue, message);
        return get(open(queue), options);
    }

    private static void assertBodyAlone(MQMessage message) throws IOException {
        assertEquals(CMQC.MQFMT_STRING, message.format);
        assertEquals(BODY, new String(data(message), UTF_8));
    }
}
