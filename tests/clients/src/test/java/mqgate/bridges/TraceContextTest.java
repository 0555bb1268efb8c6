package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;
import static mqgate.support.TraceContext.FIELDS;
import static mqgate.support.TraceContext.assertIn;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.msg.client.jms.JmsConstants;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.TraceContext;
import mqgate.support.TraceContext.Reader;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.json.JSONObject;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code traceparent} and {@code tracestate} keep their names and values from every protocol to every other. */
class TraceContextTest {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final String QUEUE = "DEV.QUEUE.1";

    private interface Application {
        void send(String queue) throws Exception;

        Reader receive(String queue) throws Exception;
    }

    private record OverJms(Session session) implements Application {
        @Override
        public void send(String queue) throws Exception {
            Jms.send(session, queue, TraceContext.into(session.createTextMessage("a")));
        }

        @Override
        public Reader receive(String queue) throws Exception {
            return Jms.receive(session, queue)::getObjectProperty;
        }
    }

    private record OverMqi(MQQueueManager manager) implements Application {
        @Override
        public void send(String queue) throws Exception {
            MQMessage message = Mqi.message(CMQC.MQFMT_STRING, 1208, new byte[] {'a'});
            for (Map.Entry<String, String> field : FIELDS.entrySet()) {
                message.setStringProperty(field.getKey(), field.getValue());
            }
            manager.put(queue, message);
        }

        @Override
        public Reader receive(String queue) throws Exception {
            MQMessage message = new MQMessage();
            MQGetMessageOptions options = new MQGetMessageOptions();
            options.options = CMQC.MQGMO_WAIT | CMQC.MQGMO_PROPERTIES_IN_HANDLE;
            options.waitInterval = (int) Await.DEADLINE.toMillis();
            MQQueue open = manager.accessQueue(queue, CMQC.MQOO_INPUT_SHARED);
            open.get(message, options);
            open.close();
            return message::getStringProperty;
        }
    }

    /** The gateway's own API, or IBM's. */
    private record OverHttp(Gateway gateway, boolean isIbms) implements Application {
        private HttpResponse<String> call(String method, String path, Object body, Map<String, String> headers)
                throws Exception {
            HttpRequest.Builder request = HttpRequest
                    .newBuilder(URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + path))
                    .headers("Content-Type", "application/json", "ibm-mq-rest-csrf-token", "x")
                    .method(method, HttpRequest.BodyPublishers.ofString(body.toString()));
            headers.forEach(request::header);
            HttpResponse<String> response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
            assertEquals(2, response.statusCode() / 100, response.body());
            return response;
        }

        private static String resource(String queue) {
            return "/ibmmq/rest/v2/messaging/qmgr/QM1/queue/" + queue + "/message";
        }

        @Override
        public void send(String queue) throws Exception {
            call("POST", isIbms ? resource(queue) : "/api/v1/put", new JSONObject(Map.of("queue", queue, "text", "a")),
                    FIELDS);
        }

        @Override
        public Reader receive(String queue) throws Exception {
            HttpResponse<String> response = isIbms ? call("DELETE", resource(queue) + "?wait=60000", "", Map.of())
                    : call("POST", "/api/v1/get", new JSONObject(Map.of("queue", queue, "wait_ms", 60_000)), Map.of());
            return name -> response.headers().firstValue(name).orElse(null);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"AMQP", "MQTT 5"})
    void betweenEachClientAndEachOtherAndABroker(String protocol) throws Exception {
        try (Peer peer = protocol.equals("AMQP") ? new RabbitMqPeer() : new MosquittoPeer()) {
            peer.listen();
            try (Bridge bridge = new Bridge(peer); Connection openWire = new ActiveMQConnectionFactory(
                    "tcp://" + Ports.HOST + ":" + bridge.gateway.openWirePort()).createConnection()) {
                openWire.start();
                MQQueueManager manager = bridge.gateway.queueManager();
                Map<String, Application> all = new LinkedHashMap<>();
                all.put("IBM's JMS", new OverJms(bridge.session));
                all.put("MQI", new OverMqi(manager));
                all.put("OpenWire", new OverJms(openWire.createSession(false, Session.AUTO_ACKNOWLEDGE)));
                all.put("HTTP", new OverHttp(bridge.gateway, false));
                all.put("IBM's REST", new OverHttp(bridge.gateway, true));
                for (Map.Entry<String, Application> one : all.entrySet()) {
                    one.getValue().send("OUT");
                    assertIn(peer.take()::header, one.getKey() + " to " + protocol);
                    peer.publish(peer.source, Letter.of("a", Map.copyOf(FIELDS)));
                    assertIn(one.getValue().receive("IN"), protocol + " to " + one.getKey());
                    for (Map.Entry<String, Application> other : all.entrySet()) {
                        one.getValue().send(QUEUE);
                        assertIn(other.getValue().receive(QUEUE), one.getKey() + " to " + other.getKey());
                    }
                }
                manager.disconnect();
            }
        }
    }

    @Test
    void mqtt311CarriesItInTheEnvelope() throws Exception {
        try (MosquittoPeer peer = Mqtt311Test.peer("json"); Bridge bridge = new Bridge(peer)) {
            Application application = new OverJms(bridge.session);
            application.send("OUT");
            assertIn(new JSONObject(peer.take().text()).getJSONObject("properties")::get, "the envelope");
            String envelope = new JSONObject(Map.of("properties", FIELDS, "text", "a")).toString();
            peer.publish(peer.source, Letter.of(null, envelope.getBytes(UTF_8)));
            assertIn(application.receive("IN"), "from the envelope");
        }
    }

    @Test
    void aReportHasItOnlyWithData() throws Exception {
        try (Gateway gateway = Gateway.start(); Connection connection = gateway.connect()) {
            Session session = connection.createSession();
            Message message = TraceContext.into(session.createTextMessage("a"));
            message.setJMSReplyTo(session.createQueue("DEV.QUEUE.2"));
            message.setIntProperty(JmsConstants.JMS_IBM_REPORT_COA, CMQC.MQRO_COA);
            message.setIntProperty(JmsConstants.JMS_IBM_REPORT_COD, CMQC.MQRO_COD_WITH_DATA);
            Jms.send(session, QUEUE, message);
            assertNull(Jms.receive(session, "DEV.QUEUE.2").getStringProperty("traceparent"));
            Jms.receive(session, QUEUE);
            assertIn(Jms.receive(session, "DEV.QUEUE.2")::getObjectProperty, "the COD");
        }
    }
}
