package mqgate.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.HashMap;
import java.util.Map;
import javax.jms.JMSException;
import javax.jms.Message;

/** A W3C trace context whose state has characters that XML, JSON and the gateway's own escapes care about. */
public final class TraceContext {
    public static final Map<String, String> FIELDS = Map.of(
            "traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
            "tracestate", "shop@eu=a%20b:<c>&\"d\"\\;e, till=7 8");

    /** How a client reads a property or header. */
    public interface Reader {
        Object get(String name) throws Exception;
    }

    private TraceContext() {
    }

    public static Message into(Message message) throws JMSException {
        for (Map.Entry<String, String> field : FIELDS.entrySet()) {
            message.setStringProperty(field.getKey(), field.getValue());
        }
        return message;
    }

    public static void assertIn(Reader reader, String where) throws Exception {
        Map<String, Object> found = new HashMap<>();
        for (String name : FIELDS.keySet()) {
            found.put(name, reader.get(name));
        }
        assertEquals(FIELDS, found, where);
    }
}
