package mqgate.cluster;

import static mqgate.cluster.Client.ACTIVEMQ;
import static mqgate.cluster.Client.IBM;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.msg.client.jms.JmsConstants;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.transaction.xa.XAResource;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Metrics;
import mqgate.support.Reports;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Publications, replies and reports between clients of different members. */
class AcrossMembersTest extends WithCluster {
    @Override
    String toml() {
        return """
                [queues]
                REQUESTS = { distributed = true }
                REPLIES = { distributed = true, forward_delay = 'never' }
                'REPLIES.WHOLE' = {}
                TRACKED = { distributed = true }
                REPORTS = {}
                [topics.shares]
                partitioned = true
                """;
    }

    @Test
    void aMembersMetricsTimeItsCommitsToTheDatabase() throws Exception {
        Map<String, Double> before = Metrics.of(a.gateway());
        awaitNewsOf(a);
        Map<String, Double> after = Metrics.of(a.gateway());
        for (String name : List.of("mqgate_sync_duration_seconds_count", "mqgate_sync_duration_seconds_sum")) {
            assertTrue(after.get(name) > before.get(name), name);
        }
        Await.until("three members are on time", () -> Metrics.of(a.gateway()).get("mqgate_cluster_members") == 3);
    }

    private XAResource resource(Member member) throws JMSException {
        return keep(ACTIVEMQ.xaFactory(List.of(member)).createXAConnection()).createXASession().getXAResource();
    }

    /** Only one member would be asked to prepare a branch that they had joined. */
    @Test
    void aTransactionManagerJoinsNoBranchAcrossMembers() throws Exception {
        assertFalse(resource(a).isSameRM(resource(b)));
    }

    private MessageConsumer subscribe(Client client, Member member, String topic) throws JMSException {
        Session session = session(client, member);
        return session.createConsumer(session.createTopic(topic));
    }

    private void publish(Client client, Member member, String topic, int mode, List<String> texts)
            throws JMSException {
        Session session = session(client, member);
        MessageProducer producer = session.createProducer(session.createTopic(topic));
        producer.setDeliveryMode(mode);
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
    }

    @ParameterizedTest
    @EnumSource
    void aPublicationReachesTheSubscribersOfEveryMemberOnceAndInOrder(Client client) throws Exception {
        List<MessageConsumer> subscribers = List.of(subscribe(IBM, a, "news"), subscribe(ACTIVEMQ, b, "news"),
                subscribe(IBM, c, "news"));
        for (int mode : List.of(DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT)) {
            publish(client, a, "news", mode, numbers(0, 10));
            for (MessageConsumer subscriber : subscribers) {
                assertEquals(numbers(0, 10), receive(subscriber, 10));
            }
        }
    }

    @Test
    void aPartitionedTopicsPublicationReachesTheSubscribersOfOneMember() throws Exception {
        MessageConsumer first = subscribe(IBM, b, "shares");
        MessageConsumer beside = subscribe(ACTIVEMQ, b, "shares");
        MessageConsumer elsewhere = subscribe(IBM, c, "shares");
        publish(IBM, a, "shares", DeliveryMode.PERSISTENT, numbers(0, 20));
        List<String> received = receive(first, 10);
        assertEquals(received, receive(beside, 10));
        received.addAll(receive(elsewhere, 10));
        assertEquals(numbers(0, 20), sorted(received));
        assertEquals(List.of(), Jms.drain(first));
        assertEquals(List.of(), Jms.drain(elsewhere));
    }

    @Test
    void aSharedDurableSubscriptionIsSpreadOverItsConsumersMembers() throws Exception {
        List<MessageConsumer> consumers = new ArrayList<>();
        for (Member member : List.of(b, c)) {
            Session session = session(IBM, member);
            consumers.add(session.createSharedDurableConsumer(session.createTopic("jobs"), "workers"));
            awaitNewsOf(member);
        }
        publish(ACTIVEMQ, a, "jobs", DeliveryMode.PERSISTENT, numbers(0, 20));
        List<String> received = receive(consumers.get(0), 10);
        received.addAll(receive(consumers.get(1), 10));
        assertEquals(numbers(0, 20), sorted(received));
    }

    @Test
    void theLastRetainedPublicationGreetsASubscriberOfAnyMember() throws Exception {
        for (Member member : List.of(a, b)) {
            Session session = session(IBM, member);
            Message message = session.createTextMessage("from " + member);
            message.setIntProperty(JmsConstants.JMS_IBM_RETAIN, JmsConstants.RETAIN_PUBLICATION);
            session.createProducer(session.createTopic("rates")).send(message);
            awaitNewsOf(member);
        }
        for (Member member : cluster.members()) {
            assertEquals(List.of("from b"), Jms.texts(Jms.drain(subscribe(IBM, member, "rates"))));
        }
    }

    private static void reply(Session session, Message request) throws JMSException {
        Message reply = session.createTextMessage("re: " + Jms.texts(List.of(request)).get(0));
        reply.setJMSCorrelationID(request.getJMSMessageID());
        MessageProducer producer = session.createProducer(request.getJMSReplyTo());
        producer.setDeliveryMode(request.getJMSDeliveryMode());
        producer.send(reply);
        producer.close();
    }

    @ParameterizedTest
    @EnumSource
    void aReplyReachesATemporaryQueueOnAnotherMember(Client client) throws Exception {
        Session requester = session(client, a);
        MessageProducer requests = requester.createProducer(requester.createQueue("REQUESTS"));
        requests.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (Client responding : Client.values()) {
            Session responder = session(responding, b);
            try (MessageConsumer inbox = responder.createConsumer(responder.createQueue("REQUESTS"))) {
                awaitNewsOf(b);
                // The request follows hard on the queue's making.
                for (String text : numbers(0, 5)) {
                    Message request = requester.createTextMessage(text);
                    request.setJMSReplyTo(requester.createTemporaryQueue());
                    requests.send(request);
                    reply(responder, Jms.receive(inbox));
                    assertEquals(List.of("re: " + text), receive(requester.createConsumer(request.getJMSReplyTo()), 1));
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"REPLIES", "REPLIES.WHOLE"})
    void requestersOnAllMembersFindTheirRepliesOnOneQueueByCorrelationId(String queue) throws Exception {
        Session responder = session(IBM, b);
        MessageConsumer inbox = responder.createConsumer(responder.createQueue("REQUESTS"));
        awaitNewsOf(b);
        List<MessageConsumer> waiting = new ArrayList<>();
        for (Member member : cluster.members()) {
            Session requester = session(IBM, member);
            for (int count = 0; count < 2; count++) {
                Message request = requester.createTextMessage(Integer.toString(waiting.size()));
                request.setJMSReplyTo(requester.createQueue(queue));
                Jms.send(requester, "REQUESTS", request);
                waiting.add(requester.createConsumer(request.getJMSReplyTo(),
                        "JMSCorrelationID = '" + request.getJMSMessageID() + "'"));
            }
        }
        for (int count = 0; count < waiting.size(); count++) {
            reply(responder, Jms.receive(inbox));
        }
        for (int index = waiting.size() - 1; index >= 0; index--) {
            assertEquals(List.of("re: " + index), receive(waiting.get(index), 1));
        }
        cluster.awaitDepth(queue, 0);
    }

    @Test
    void reportsComeOnceWhereverTheMessageIsPutLiesAndIsConsumed() throws Exception {
        Reports reports = new Reports(session(IBM, c), "REPORTS");
        Session producer = session(IBM, a);
        List<String> ids = new ArrayList<>();
        for (String text : numbers(0, 6)) {
            Message message = reports.request(producer.createTextMessage(text));
            Jms.send(producer, "TRACKED", message);
            ids.add(message.getJMSMessageID());
        }
        assertEquals(List.of(2, 2, 2), cluster.awaitDepth("TRACKED", 6));
        reports.await(6, 0);
        assertEquals(List.of(), reports.cods());
        for (Member member : cluster.members()) {
            Jms.receive(session(member == b ? ACTIVEMQ : IBM, member), "TRACKED", 2);
        }
        reports.await(6, 6);
        assertEquals(sorted(ids), sorted(reports.coas()));
        assertEquals(sorted(ids), sorted(reports.cods()));

        for (Member member : cluster.members()) {
            for (String id : ids.subList(0, 3)) {
                String trace = member.gateway().run("trace", id);
                assertTrue(trace.contains("COA") && trace.contains("COD"), trace);
            }
        }
    }
}
