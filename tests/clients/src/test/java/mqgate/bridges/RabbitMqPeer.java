package mqgate.bridges;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.LongString;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import mqgate.support.RabbitMq;

/** RabbitMQ's own Java client. */
final class RabbitMqPeer extends Peer {
    final Channel channel;
    final RabbitMq broker = RabbitMq.shared();
    private final Connection connection = broker.connect();
    private String exchange = "";
    private Map<String, Object> targetArguments = Map.of();

    RabbitMqPeer() throws IOException, TimeoutException {
        channel = connection.createChannel();
        declare(source, Map.of());
    }

    @Override
    int port() {
        return broker.port();
    }

    @Override
    String url(int port) {
        return RabbitMq.url(port);
    }

    @Override
    String to() {
        return exchange.isEmpty() ? "routing_key = \"" + target + "\"" : "exchange = \"" + exchange + "\"";
    }

    @Override
    String from() {
        return "queue = \"" + source + "\"";
    }

    void declareTarget(Map<String, Object> arguments) throws IOException {
        targetArguments = arguments;
        declare(target, arguments);
    }

    /** A durable queue, of the type under test unless the arguments name one. */
    void declare(String queue, Map<String, Object> arguments) throws IOException {
        Map<String, Object> typed = new HashMap<>(Map.of("x-queue-type", RabbitMq.QUEUE_TYPE));
        typed.putAll(arguments);
        channel.queueDeclare(queue, true, false, false, typed);
    }

    /** Makes {@link #to} name an exchange that routes only the messages with these headers. */
    void routeOnly(Map<String, Object> headers) throws IOException {
        exchange = target;
        channel.exchangeDeclare(exchange, "headers");
        channel.queueBind(target, exchange, "", headers);
    }

    @Override
    void listen() throws IOException {
        declareTarget(targetArguments);
        channel.basicConsume(target, true, (tag, delivery) -> arrived.add(read(delivery)), tag -> { });
    }

    @Override
    void keepTarget() throws IOException {
        declareTarget(targetArguments);
    }

    @Override
    void stopListening() throws IOException {
        channel.queueDelete(target);
    }

    static Letter read(Delivery delivery) {
        BasicProperties properties = delivery.getProperties();
        Map<String, Object> headers = new HashMap<>(properties.getHeaders());
        headers.replaceAll((name, value) -> value instanceof LongString ? value.toString() : value);
        return new Letter(properties.getMessageId(), properties.getCorrelationId(), properties.getReplyTo(), headers,
                properties.getContentType(), delivery.getBody());
    }

    @Override
    void publish(String address, Letter letter) throws IOException {
        channel.basicPublish("", address, new BasicProperties.Builder().correlationId(letter.correlationId())
                .messageId(letter.messageId()).replyTo(letter.replyTo())
                .headers(letter.headers()).contentType(letter.contentType()).build(), letter.body());
    }

    @Override
    public void close() throws IOException {
        connection.abort();
    }
}
