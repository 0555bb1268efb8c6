package mqgate.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.groupingBy;
import static mqgate.cluster.Client.IBM;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.hivemq.client.mqtt.MqttGlobalPublishFilter;
import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient.Mqtt5Publishes;
import com.hivemq.client.mqtt.mqtt5.message.publish.Mqtt5Publish;
import com.ibm.mq.jms.MQConnectionFactory;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Mosquitto;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Reports;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;

/** Routes and message channels, used through members that do not run them, and across their owner's death. */
class ClusterBridgesTest extends WithCluster {
    private static final String CHANNEL = """
            DEFINE QLOCAL(%2$s) USAGE(XMITQ)
            DEFINE CHANNEL(%1$s.%2$s) CHLTYPE(SDR) XMITQ(%2$s) CONNAME('%3$s') BATCHSZ(5) SHORTRTY(999999) SHORTTMR(1)
            DEFINE CHANNEL(%2$s.%1$s) CHLTYPE(RCVR)
            DEFINE QREMOTE(OUTWARD) RNAME(ARRIVED) RQMNAME(%2$s)
            DEFINE QLOCAL(ARRIVED)
            """;

    private Mosquitto mosquitto;
    private Relay toMosquitto;
    private Gateway branch;
    private Mqtt5BlockingClient peer;
    private Mqtt5Publishes arrivals;

    @Override
    String lease() {
        return "4s";
    }

    @Override
    String toml() throws Exception {
        mosquitto = Mosquitto.start();
        toMosquitto = Relay.to(mosquitto.port());
        return """
                [queues]
                OUT = {}
                IN = {}
                REPORTS = {}
                [peers.hub]
                url = '%s'
                [[routes]]
                from = { queue = 'OUT' }
                to = { peer = 'hub', topic = 'orders' }
                [[routes]]
                from = { peer = 'hub', topic = 'tills' }
                to = { queue = 'IN' }
                """.formatted(Mosquitto.url(toMosquitto.port()));
    }

    @Override
    String mqsc() throws Exception {
        branch = Gateway.start("name = 'BRANCH'", "");
        return CHANNEL.formatted("QM1", "BRANCH", Ports.HOST + "(" + branch.port() + ")");
    }

    @AfterAll
    void stopPeers() {
        branch.close();
        toMosquitto.close();
        mosquitto.close();
    }

    @Test
    void routesKeepOrderReceiptsAndAnswers() throws Exception {
        peer = mosquitto.client("application");
        peer.connect();
        arrivals = peer.publishes(MqttGlobalPublishFilter.ALL);
        for (String topic : List.of("orders", "answers")) {
            peer.subscribeWith().topicFilter(topic).qos(MqttQos.AT_LEAST_ONCE).send();
        }
        Member owner = cluster.bridgeOwner();
        owner.gateway().awaitLog("a route is running", "Inbound");
        List<Member> others = cluster.without(owner);
        List<Session> sessions = List.of(session(IBM, others.get(0)), session(IBM, others.get(1)));
        Session responder = sessions.get(0);
        Reports reports = new Reports(session(IBM, others.get(1)), "REPORTS");

        ask("first");
        answer(responder, Jms.receive(responder, "IN"));
        assertAnswered("first");
        ask("second");
        Message unanswered = Jms.receive(responder, "IN");

        List<String> ids = sendKeyed(sessions, reports, numbers(0, 20));
        Map<String, Mqtt5Publish> orders = new LinkedHashMap<>();
        takeOrders(orders, 20);
        orders.values().stream().limit(10).forEach(this::sendReceipt);
        reports.await(20, 10);

        // The owner dies with messages in flight, receipts awaited and a request open.
        toMosquitto.stall(Relay.Direction.TO_CLIENT);
        ids.addAll(sendKeyed(sessions, reports, numbers(20, 40)));
        takeOrders(orders, 21);
        Gateway bystander = others.get(0).gateway();
        Await.until("drain counts what lies on another member", () -> assertThrows(AssertionError.class,
                () -> bystander.run("drain", "--timeout=1ms")).getMessage().matches("(?s).*OUT +20 +peer hub.*"));
        owner.gateway().kill();
        toMosquitto.cut();
        toMosquitto.resume();
        ids.addAll(sendKeyed(sessions, reports, numbers(40, 60)));
        for (String text : numbers(0, 10)) {
            peer.publishWith().topic("tills").qos(MqttQos.AT_LEAST_ONCE).contentType("text/plain")
                    .payload(text.getBytes(UTF_8)).send();
        }

        bystander.run("drain");
        takeOrders(orders, 60);
        assertEquals(byKey(numbers(0, 60)), byKey(List.copyOf(orders.keySet())));
        orders.values().stream().skip(10).forEach(this::sendReceipt);
        reports.await(60, 60);
        assertEquals(sorted(ids), sorted(reports.coas()));
        assertEquals(sorted(ids), sorted(reports.cods()));
        assertEquals(numbers(0, 10), Jms.texts(Jms.receive(responder, "IN", 10)));
        answer(sessions.get(others.get(0).hasBridges() ? 1 : 0), unanswered);
        assertAnswered("second");
        assertEquals(1, others.stream().filter(Member::hasBridges).count());
    }

    private static String key(String text) {
        return "key " + Integer.parseInt(text) % 3;
    }

    private static Map<String, List<String>> byKey(List<String> texts) {
        return texts.stream().collect(groupingBy(ClusterBridgesTest::key));
    }

    /** Each key's messages go through the sessions in turn. Gives their ids. */
    private static List<String> sendKeyed(List<Session> sessions, Reports reports, List<String> texts)
            throws JMSException {
        List<String> ids = new ArrayList<>();
        for (String text : texts) {
            Session session = sessions.get(ids.size() % sessions.size());
            Message message = reports.request(session.createTextMessage(text));
            message.setStringProperty(IBM.property("UnitOfOrder"), key(text));
            Jms.send(session, "OUT", message);
            ids.add(message.getJMSMessageID());
        }
        return ids;
    }

    private Mqtt5Publish take() throws InterruptedException {
        return arrivals.receive(Await.DEADLINE.toSeconds(), TimeUnit.SECONDS).orElseThrow();
    }

    /** Until there are that many, by their texts. A repeat must have the delivery id of the first. */
    private void takeOrders(Map<String, Mqtt5Publish> orders, int count) throws InterruptedException {
        while (orders.size() < count) {
            Mqtt5Publish order = take();
            Mqtt5Publish first = orders.computeIfAbsent(new String(order.getPayloadAsBytes(), UTF_8), text -> order);
            assertEquals(header(first, "mq_delivery_id"), header(order, "mq_delivery_id"));
        }
    }

    private static String header(Mqtt5Publish publish, String name) {
        return publish.getUserProperties().asList().stream().filter(it -> it.getName().toString().equals(name))
                .findFirst().orElseThrow().getValue().toString();
    }

    private void sendReceipt(Mqtt5Publish order) {
        peer.publishWith().topic(header(order, "mq_receipt_to")).qos(MqttQos.AT_LEAST_ONCE)
                .correlationData(header(order, "mq_message_id").getBytes(UTF_8)).send();
    }

    private void ask(String id) {
        peer.publishWith().topic("tills").qos(MqttQos.AT_LEAST_ONCE).responseTopic("answers")
                .correlationData(id.getBytes(UTF_8)).send();
    }

    private static void answer(Session session, Message request) throws JMSException {
        Message answer = session.createTextMessage("answer");
        answer.setJMSCorrelationID(request.getJMSMessageID());
        session.createProducer(request.getJMSReplyTo()).send(answer);
    }

    private void assertAnswered(String id) throws InterruptedException {
        Mqtt5Publish answer = take();
        assertEquals(List.of("answers", id, "answer"), List.of(answer.getTopic().toString(),
                UTF_8.decode(answer.getCorrelationData().orElseThrow()).toString(),
                new String(answer.getPayloadAsBytes(), UTF_8)));
    }

    @Test
    void channelsInAndOutDeliverEachMessageOnceAndInOrder() throws Exception {
        Member owner = cluster.bridgeOwner();
        List<Member> hosts = new ArrayList<>(cluster.without(owner));
        hosts.add(owner);
        branch.configure("name = 'BRANCH'", CHANNEL.formatted("BRANCH", "QM1", Client.connectionNames(hosts)));
        branch.restart();
        MQConnectionFactory factory = branch.connectionFactory();
        factory.setQueueManager("BRANCH");
        Connection connection = keep(factory.createConnection());
        connection.start();
        List<Session> ends = List.of(connection.createSession(Session.SESSION_TRANSACTED),
                session(IBM, hosts.get(0), Session.SESSION_TRANSACTED));
        List<MessageConsumer> consumers = new ArrayList<>();
        for (Session end : ends) {
            consumers.add(end.createConsumer(end.createQueue("ARRIVED")));
            Jms.send(end, "OUTWARD", "hello");
            end.commit();
        }
        for (MessageConsumer consumer : consumers) {
            assertEquals(List.of("hello"), receive(consumer, 1));
        }

        for (Session end : ends) {
            Jms.send(end, "OUTWARD", numbers(0, 100).toArray(String[]::new));
        }
        for (Session end : ends) {
            end.commit();
        }
        Await.until("both channels are under way", () -> hosts.get(0).depth("ARRIVED") > 0);
        owner.gateway().kill();
        for (Session end : ends) {
            Jms.send(end, "OUTWARD", numbers(100, 120).toArray(String[]::new));
            end.commit();
        }
        for (MessageConsumer consumer : consumers) {
            assertEquals(numbers(0, 120), receive(consumer, 120));
        }
        cluster.awaitDepth("BRANCH", 0);
        for (MessageConsumer consumer : consumers) {
            assertEquals(List.of(), Jms.drain(consumer));
        }
    }
}
