package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.time.Duration;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Metrics;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.Test;

/** The metrics that only real clients or a slow disk can move. */
class MetricsTest {
    @Test
    void queuesThatComeAndGoAddNoSeries() throws Exception {
        try (Gateway gateway = Gateway.start("", "DEFINE QMODEL(LASTING) DEFTYPE(PERMDYN)");
                Connection mq = gateway.connect();
                Connection openWire = new ActiveMQConnectionFactory(
                        "tcp://" + Ports.HOST + ":" + gateway.openWirePort() + "?jms.watchTopicAdvisories=false"
                                + "&jms.alwaysSyncSend=true").createConnection()) {
            openWire.start();
            Map<String, Double> before = Metrics.of(gateway);
            for (Connection connection : new Connection[] {mq, openWire}) {
                Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
                session.createConsumer(session.createTopic("dev/news"));
                session.createProducer(session.createTemporaryQueue())
                        .send(session.createTextMessage("a"), DeliveryMode.NON_PERSISTENT, 4, 0);
                session.commit();
            }
            MQQueueManager manager = gateway.queueManager();
            manager.accessQueue("LASTING", CMQC.MQOO_OUTPUT, null, "REPLY.*", null);
            manager.disconnect();

            Map<String, Double> after = Metrics.of(gateway);
            assertEquals(before.keySet(), after.keySet());
            assertEquals(5, after.get("mqgate_dynamic_queues"));
            assertEquals(2, after.get("mqgate_dynamic_queue_messages"));
            assertEquals(1, after.get("mqgate_connections{protocol=\"openwire\"}"));

            Jms.send(openWire.createSession(false, Session.AUTO_ACKNOWLEDGE), "NAMED.BY.USE", "a");
            assertEquals(1, Metrics.of(gateway).get("mqgate_queue_depth{queue=\"NAMED.BY.USE\"}"));
        }
    }

    @Test
    void aSlowDiskShowsInTheHistogram() throws Exception {
        try (Gateway gateway = Gateway.start("", "", Gateway.Syncs.heldFor(Duration.ofMillis(101)))) {
            gateway.run("put", "DEV.QUEUE.1", "a");
            Map<String, Double> metrics = Metrics.of(gateway);
            double count = metrics.get("mqgate_sync_duration_seconds_count");
            assertEquals(0, metrics.get("mqgate_sync_duration_seconds_bucket{le=\"0.1\"}"));
            assertTrue(count >= 1 && metrics.get("mqgate_sync_duration_seconds_sum") > 0.1 * count, metrics::toString);
        }
    }
}
