package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.ibm.mq.jms.MQQueue;
import com.ibm.msg.client.wmq.WMQConstants;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Mosquitto;
import org.junit.jupiter.api.Test;

/** A shop's till whose broker is down for long. With {@code -Dlong=true}, a million messages queue up. */
class BacklogTest {
    private static final int COUNT = FaultRun.IS_LONG ? 1_000_000 : 2000;
    /** With none, all messages keep their order; otherwise those of each key do. */
    private static final int KEYS = Integer.getInteger("keys", 0);
    private static final int BATCH = 1000;
    private static final long MIB = 1024 * 1024;
    private static final long MEMORY_MAX = 200 * MIB;

    private long start = System.nanoTime();

    @Test
    void aBacklogStaysOnDiskSurvivesAKillAndDrainsInOrder() throws Exception {
        try (Mosquitto broker = Mosquitto.start(); Gateway gateway = Gateway.start("""
                queues.OUT.max_depth = %d
                peers.hub.url = "%s"
                routes = [{ from.queue = "OUT", to = { peer = "hub", topic = "sales" } }]
                """.formatted(COUNT, broker.url()), "")) {
            broker.stop();
            fill(gateway);
            measure("filled", gateway);
            assertTrue(diskBytes(gateway) > COUNT * 1024L);
            gateway.restart();
            measure("restarted", gateway);

            broker.restart();
            AtomicInteger inOrder = new AtomicInteger();
            AtomicInteger received = new AtomicInteger();
            int[] countOfKey = new int[Math.max(KEYS, 1)];
            Mqtt5BlockingClient client = broker.client("office");
            client.connect();
            Await.result(client.toAsync().subscribeWith().topicFilter("sales").qos(MqttQos.AT_LEAST_ONCE)
                    .callback(publish -> {
                        int number = publish.getPayload().orElseThrow().getInt();
                        if (countOfKey[number % countOfKey.length]++ == number / countOfKey.length) {
                            inOrder.incrementAndGet();
                        }
                        received.incrementAndGet();
                    }).send());
            for (int goal = BATCH; goal <= COUNT; goal += BATCH) {
                int count = goal;
                Await.until(count + " have arrived", () -> received.get() >= count);
            }
            assertEquals(COUNT, inOrder.get());
            Await.until("the disk is given back", () -> diskBytes(gateway) < 100 * MIB);
            measure("drained", gateway);
        }
    }

    private static void fill(Gateway gateway) throws JMSException {
        Random random = new Random(1);
        byte[] body = new byte[1024];
        try (Connection connection = gateway.connect()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MQQueue queue = (MQQueue) session.createQueue("OUT");
            queue.setPutAsyncAllowed(WMQConstants.WMQ_PUT_ASYNC_ALLOWED_ENABLED);
            MessageProducer producer = session.createProducer(queue);
            for (int number = 0; number < COUNT; number++) {
                random.nextBytes(body);
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(ByteBuffer.wrap(body).putInt(number).array());
                if (KEYS > 0) {
                    message.setStringProperty("JMSXGroupID", "key" + number % KEYS);
                }
                producer.send(message);
                if (number % BATCH == BATCH - 1) {
                    session.commit();
                }
            }
        }
    }

    private static long diskBytes(Gateway gateway) {
        return Stream.of(gateway.directory().resolve("data").toFile().listFiles()).mapToLong(File::length).sum();
    }

    private void measure(String stage, Gateway gateway) throws Exception {
        long peak = gateway.memory("VmHWM");
        System.out.printf("Backlog of %d on %d keys %s in %.1f s: peak memory %d MiB, disk %d MiB%n", COUNT, KEYS,
                stage, (System.nanoTime() - start) / 1e9, peak / MIB, diskBytes(gateway) / MIB);
        assertTrue(peak < MEMORY_MAX, stage);
        start = System.nanoTime();
    }
}
