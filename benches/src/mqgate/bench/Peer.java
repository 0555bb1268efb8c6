package mqgate.bench;

import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.mqtt5.Mqtt5AsyncClient;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.hivemq.client.mqtt.mqtt5.datatypes.Mqtt5UserProperties;
import com.hivemq.client.mqtt.mqtt5.message.publish.Mqtt5Publish;
import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.Semaphore;
import mqgate.support.Await;
import mqgate.support.Mosquitto;
import mqgate.support.RabbitMq;

/** A broker at the far end of a route. Its queue or topic has the name of the local queue. */
interface Peer {
    String title();

    String url();

    /** The key of a route's end that names the queue or topic. */
    String addressKey();

    int inFlight();

    /** What arrives from now on belongs to this tally. */
    void expect(Tally tally);

    long arrived() throws IOException;

    /** Publishes directly, and waits for the confirms. The headers are those of the last message that came. */
    void publish(Tally tally, int count, boolean hasHeaders) throws Exception;

    /** Takes what has arrived, and checks it against what was sent. */
    void collect() throws Exception;

    void stop() throws IOException;

    default String toml(boolean hasRoute) {
        return "peers.far.url = \"" + url() + "\"\n" + (!hasRoute ? "" : """
                routes = [{ from.queue = "%s", to = { peer = "far", %s = "%1$s" } }]
                """.formatted(Load.QUEUE, addressKey()));
    }

    /** Has no consumer during a measurement: arrivals are the depth of its queue. */
    final class Rabbit implements Peer {
        private final Connection connection = RabbitMq.shared().connect();
        private final Channel watcher = connection.createChannel();
        private final String url = RabbitMq.shared().url();
        private Tally expected;
        private volatile AMQP.BasicProperties lastProperties;

        Rabbit() throws Exception {
            watcher.queueDeclare(Load.QUEUE, true, false, false, Map.of("x-queue-type", RabbitMq.QUEUE_TYPE));
        }

        @Override
        public String title() {
            return "RabbitMQ " + connection.getServerProperties().get("version") + ", " + RabbitMq.QUEUE_TYPE
                    + " queue";
        }

        @Override
        public String url() {
            return url;
        }

        @Override
        public String addressKey() {
            return "routing_key";
        }

        @Override
        public int inFlight() {
            return 256;
        }

        @Override
        public void expect(Tally tally) {
            expected = tally;
        }

        @Override
        public long arrived() throws IOException {
            return watcher.messageCount(Load.QUEUE);
        }

        @Override
        public void publish(Tally tally, int count, boolean hasHeaders) throws Exception {
            Semaphore window = new Semaphore(inFlight());
            AMQP.BasicProperties properties = hasHeaders ? lastProperties : MessageProperties.PERSISTENT_BASIC;
            NavigableSet<Long> unconfirmed = new ConcurrentSkipListSet<>();
            try (Connection own = RabbitMq.shared().connect()) {
                Channel channel = own.createChannel();
                channel.confirmSelect();
                channel.addConfirmListener((tag, isMultiple) -> {
                    Set<Long> confirmed = unconfirmed.subSet(isMultiple ? 0 : tag, true, tag, true);
                    int freed = confirmed.size();
                    confirmed.clear();
                    window.release(freed);
                }, (tag, isMultiple) -> tally.fail(new AssertionError("RabbitMQ refused a message")));
                for (int number = 0; number < count; number++) {
                    window.acquire();
                    unconfirmed.add(channel.getNextPublishSeqNo());
                    channel.basicPublish("", Load.QUEUE, true, properties, tally.nextBody());
                }
                window.acquire(inFlight());
            }
        }

        @Override
        public void collect() throws Exception {
            Tally tally = expected;
            try (Channel channel = connection.createChannel()) {
                channel.basicConsume(Load.QUEUE, true, (tag, delivery) -> {
                    lastProperties = delivery.getProperties();
                    tally.receive(delivery.getBody());
                }, tag -> tally.fail(new AssertionError("RabbitMQ cancelled the consumer")));
                tally.awaitAll();
            }
        }

        @Override
        public void stop() throws IOException {
            connection.close();
        }
    }

    /** Its subscriber has QoS 0, so as to take the least from the publisher. */
    final class Mqtt implements Peer {
        private final Mosquitto broker = Mosquitto.start();
        private final Mqtt5BlockingClient subscriber = broker.client("counter");
        private volatile Tally expected;
        private volatile Mqtt5Publish last;

        Mqtt() throws IOException {
            subscriber.connect();
            Await.result(subscriber.toAsync().subscribeWith().topicFilter(Load.QUEUE).qos(MqttQos.AT_MOST_ONCE)
                    .callback(publish -> {
                        last = publish;
                        expected.receive(publish.getPayloadAsBytes());
                    }).executor(Runnable::run).send());
        }

        @Override
        public String title() {
            return "Mosquitto, QoS 1";
        }

        @Override
        public String url() {
            return broker.url();
        }

        @Override
        public String addressKey() {
            return "topic";
        }

        @Override
        public int inFlight() {
            return 20;
        }

        @Override
        public void expect(Tally tally) {
            expected = tally;
        }

        @Override
        public long arrived() {
            return expected.received();
        }

        @Override
        public void publish(Tally tally, int count, boolean hasHeaders) throws Exception {
            Semaphore window = new Semaphore(inFlight());
            Mqtt5UserProperties headers = hasHeaders ? last.getUserProperties() : Mqtt5UserProperties.of();
            Mqtt5AsyncClient client = broker.client("direct").toAsync();
            Await.result(client.connect());
            for (int number = 0; number < count; number++) {
                window.acquire();
                client.publishWith().topic(Load.QUEUE).qos(MqttQos.AT_LEAST_ONCE).userProperties(headers)
                        .payload(tally.nextBody()).send().whenComplete((result, failure) -> {
                            if (failure != null) {
                                tally.fail(failure);
                            }
                            window.release();
                        });
            }
            window.acquire(inFlight());
            Await.result(client.disconnect());
        }

        @Override
        public void collect() throws InterruptedException {
            expected.awaitAll();
        }

        @Override
        public void stop() {
            subscriber.disconnect();
            broker.close();
        }
    }
}
