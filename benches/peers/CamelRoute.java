import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.hivemq.client.mqtt.mqtt5.Mqtt5Client;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.camel.CamelContext;
import org.apache.camel.Processor;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;

/**
 * A Camel route that acknowledges a JMS message only after the peer has confirmed it. It runs while the file "go"
 * exists, and shows that by the file "running". The arguments are the broker's URL, the peer's URL, the name of the
 * queue on both, and the number of consumers.
 */
public final class CamelRoute {
    private static final int CONFIRM_MILLIS = 60_000;

    private CamelRoute() {
    }

    public static void main(String[] arguments) throws Exception {
        URI peer = URI.create(arguments[1]);
        String queue = arguments[2];
        Processor publish = peer.getScheme().equals("amqp") ? toRabbitMq(peer, queue) : toMqtt(peer, queue);
        CamelContext camel = new DefaultCamelContext();
        // With the default prefetch, the first consumers to start would take most of a short backlog.
        camel.addComponent("jms", JmsComponent.jmsComponentClientAcknowledge(
                new ActiveMQConnectionFactory(arguments[0] + "?jms.prefetchPolicy.queuePrefetch=100")));
        RouteBuilder.addRoutes(camel, routes -> routes
                .from("jms:queue:" + queue + "?cacheLevelName=CACHE_CONSUMER&concurrentConsumers=" + arguments[3])
                .routeId(queue).autoStartup(false).process(publish));
        camel.start();
        File go = new File("go");
        File running = new File("running");
        while (true) {
            if (go.exists() && running.createNewFile()) {
                camel.getRouteController().startRoute(queue);
            } else if (!go.exists() && running.exists()) {
                camel.getRouteController().stopRoute(queue);
                running.delete();
            }
            Thread.sleep(50);
        }
    }

    private static Processor toRabbitMq(URI peer, String queue) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(peer);
        Connection connection = factory.newConnection();
        ThreadLocal<Channel> channels = ThreadLocal.withInitial(() -> {
            try {
                Channel channel = connection.createChannel();
                channel.confirmSelect();
                return channel;
            } catch (IOException cause) {
                throw new UncheckedIOException(cause);
            }
        });
        return exchange -> {
            channels.get().basicPublish("", queue, true, MessageProperties.PERSISTENT_BASIC,
                    exchange.getIn().getBody(byte[].class));
            channels.get().waitForConfirmsOrDie(CONFIRM_MILLIS);
        };
    }

    private static Processor toMqtt(URI peer, String topic) {
        Mqtt5BlockingClient client = Mqtt5Client.builder().serverHost(peer.getHost()).serverPort(peer.getPort())
                .buildBlocking();
        client.connect();
        return exchange -> client.publishWith().topic(topic).qos(MqttQos.AT_LEAST_ONCE)
                .payload(exchange.getIn().getBody(byte[].class)).send();
    }
}
