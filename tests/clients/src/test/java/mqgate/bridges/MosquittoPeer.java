package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.hivemq.client.mqtt.mqtt5.datatypes.Mqtt5UserProperties;
import com.hivemq.client.mqtt.mqtt5.datatypes.Mqtt5UserPropertiesBuilder;
import com.hivemq.client.mqtt.mqtt5.message.publish.Mqtt5Publish;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import mqgate.support.Await;
import mqgate.support.Mosquitto;

/** HiveMQ's client on a Mosquitto of its own. It reads and writes {@code mq_types} as the manual describes. */
final class MosquittoPeer extends Peer {
    private static final Pattern TYPE = Pattern.compile("\"([^\"]*)\":\"([^\"]*)\"");

    final Mosquitto broker;
    private final Mqtt5BlockingClient client;

    MosquittoPeer(String... settings) throws IOException {
        broker = Mosquitto.start(settings);
        client = broker.client("application");
        connect();
    }

    void connect() {
        client.connectWith().cleanStart(false).noSessionExpiry().send();
    }

    void disconnect() {
        client.disconnect();
    }

    @Override
    int port() {
        return broker.port();
    }

    @Override
    String url(int port) {
        return Mosquitto.url(port);
    }

    @Override
    String to() {
        return "topic = \"" + target + "\"";
    }

    @Override
    String from() {
        return "topic = \"" + source + "/#\"";
    }

    @Override
    void listen() {
        Await.result(client.toAsync().subscribeWith().topicFilter(target).qos(MqttQos.AT_LEAST_ONCE)
                .callback(publish -> arrived.add(read(publish))).send());
    }

    @Override
    void keepTarget() {
        // A subscriber's own session does.
    }

    @Override
    void stopListening() {
        client.unsubscribeWith().topicFilter(target).send();
    }

    private static Letter read(Mqtt5Publish publish) {
        Map<String, Object> headers = new HashMap<>();
        publish.getUserProperties().asList()
                .forEach(property -> headers.put(property.getName().toString(), property.getValue().toString()));
        TYPE.matcher((String) headers.getOrDefault("mq_types", "")).results()
                .forEach(type -> headers.compute(type.group(1), (name, text) -> typed(type.group(2), (String) text)));
        return new Letter((String) headers.get("mq_message_id"),
                publish.getCorrelationData().map(data -> UTF_8.decode(data).toString()).orElse(null),
                publish.getResponseTopic().map(Object::toString).orElse(null), headers,
                publish.getContentType().map(Object::toString).orElse(null), publish.getPayloadAsBytes());
    }

    private static Object typed(String type, String text) {
        return switch (type) {
            case "boolean" -> Boolean.valueOf(text);
            case "byte" -> Byte.valueOf(text);
            case "short" -> Short.valueOf(text);
            case "int" -> Integer.valueOf(text);
            case "long" -> Long.valueOf(text);
            case "float" -> Float.valueOf(text);
            case "double" -> Double.valueOf(text);
            case "escaped string" -> URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
            default -> throw new AssertionError("an unknown type: " + type);
        };
    }

    @Override
    void publish(String address, Letter letter) {
        publish(address, letter, false);
    }

    void publish(String topic, Letter letter, boolean retain) {
        Mqtt5UserPropertiesBuilder properties = Mqtt5UserProperties.builder();
        StringJoiner types = new StringJoiner(",", "{", "}");
        letter.headers().forEach((name, value) -> {
            properties.add(name, value.toString());
            String type = value instanceof Integer ? "int" : value.getClass().getSimpleName().toLowerCase();
            types.add("\"" + name + "\":\"" + type + "\"");
        });
        if (letter.messageId() != null) {
            properties.add("mq_message_id", letter.messageId());
        }
        if (!letter.headers().isEmpty()) {
            properties.add("mq_types", types.toString());
        }
        client.publishWith().topic(topic).qos(MqttQos.AT_LEAST_ONCE).retain(retain).payload(letter.body())
                .correlationData(letter.correlationId() == null ? null : letter.correlationId().getBytes(UTF_8))
                .responseTopic(letter.replyTo())
                .contentType(letter.contentType()).userProperties(properties.build()).send();
    }

    @Override
    public void close() {
        broker.close();
    }
}
