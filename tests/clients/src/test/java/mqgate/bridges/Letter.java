package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;

/** A message as a broker's own clients see it. Absent fields are null. */
record Letter(String messageId, String correlationId, String replyTo, Map<String, Object> headers, String contentType,
        byte[] body) {
    static Letter of(String text, Map<String, Object> headers) {
        return new Letter(null, null, null, headers, "text/plain", text.getBytes(UTF_8));
    }

    static Letter of(String contentType, byte[] body) {
        return new Letter(null, null, null, Map.of(), contentType, body);
    }

    /** An empty message whose correlation id is this one's id. */
    Letter answer(Map<String, Object> answerHeaders) {
        return new Letter(null, messageId, null, answerHeaders, null, new byte[0]);
    }

    /** A text from a sender that wants an answer. */
    static Letter request(String id, String correlationId, String replyTo, Map<String, Object> headers, String text) {
        return new Letter(id, correlationId, replyTo, headers, "text/plain", text.getBytes(UTF_8));
    }

    /** A reply as the brokers' tutorials write it: with this one's correlation id. */
    Letter reply(String text) {
        return request(null, correlationId, null, Map.of(), text);
    }

    String text() {
        return new String(body, UTF_8);
    }

    String header(String name) {
        return (String) headers.get(name);
    }
}
