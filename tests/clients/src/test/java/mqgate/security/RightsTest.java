package mqgate.security;

import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.effectiveUser;
import static mqgate.security.Clients.user;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQException;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.MQTopic;
import com.ibm.mq.constants.CMQC;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class RightsTest {
    private static Gateway gateway;

    @BeforeAll
    static void start() throws Exception {
        String users = user("alice", "'staff'") + user("bob", "'staff'") + user("eve", "") + user("root", "'mqm'")
                + user("agent", "'staff'");
        gateway = Gateway.start(users, AUTHINFO + """

                DEFINE QLOCAL(PAY.IN)
                DEFINE QLOCAL(PAY.AUDIT)
                DEFINE QALIAS(DEV.PAYMENTS) TARGET(PAY.IN)
                DEFINE TOPIC(PRICES) TOPICSTR('prices')
                DEFINE TOPIC(FRUIT) TOPICSTR('prices/fruit')
                SET AUTHREC OBJTYPE(TOPIC) PROFILE(PRICES) PRINCIPAL('bob') AUTHADD(SUB)
                SET AUTHREC OBJTYPE(TOPIC) PROFILE('FR*') PRINCIPAL('alice') AUTHADD(PUB)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE('SYSTEM.*.MODEL.*') PRINCIPAL('alice') AUTHADD(ALLMQI, DSP)
                SET AUTHREC OBJTYPE(TOPIC) PROFILE(PRICES) PRINCIPAL('agent') AUTHADD(RESUME)
                SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('agent') AUTHADD(ALTUSR)
                SET AUTHREC OBJTYPE(QMGR) GROUP('staff') AUTHADD(CONNECT, INQ)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE('DEV.**') GROUP('staff') AUTHADD(ALLMQI)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE('PAY.*') GROUP('staff') AUTHADD(BROWSE, INQ)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE('PAY.**') PRINCIPAL('alice') AUTHADD(PUT, GET)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE(PAY.AUDIT) PRINCIPAL('alice') AUTHADD(PUT, GET)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE(PAY.AUDIT) PRINCIPAL('alice') AUTHRMV(GET)
                """);
    }

    @AfterAll
    static void stop() {
        gateway.close();
    }

    private static Connection connect(String user) throws JMSException {
        Connection connection = gateway.connectionFactory().createConnection(user, PASSWORD);
        connection.start();
        return connection;
    }

    private static MQQueueManager manager(String user) throws MQException {
        Hashtable<String, Object> properties = Clients.properties(gateway, Gateway.CHANNEL);
        properties.put(CMQC.USER_ID_PROPERTY, user);
        properties.put(CMQC.PASSWORD_PROPERTY, PASSWORD);
        return new MQQueueManager(Gateway.MANAGER, properties);
    }

    private static MQTopic subscription(MQQueueManager manager, int options) throws MQException {
        return manager.accessTopic("prices/tin", "", CMQC.MQSO_DURABLE | CMQC.MQSO_MANAGED | options, null, "tin");
    }

    @Test
    void connectingNeedsTheRight() throws Exception {
        assertEquals("bob", effectiveUser(connect("bob")));
        assertEquals("root", effectiveUser(connect("root")));
        assertNotAuthorized(gateway, () -> connect("eve"), "\"eve\" lacks the right connect on queue manager \"QM1\"");
    }

    @Test
    void aUserHasItsMostSpecificRecordAndThoseOfItsGroups() throws Exception {
        try (Connection alice = connect("alice"); Connection bob = connect("bob"); Connection root = connect("root")) {
            Session writer = alice.createSession();
            Session reader = bob.createSession();
            Jms.send(writer, "PAY.IN", "payment");
            Jms.send(writer, "PAY.AUDIT", "entry");
            assertEquals(List.of("payment"), Jms.texts(Jms.browse(reader, "PAY.IN")));
            assertNotAuthorized(gateway, () -> Jms.send(reader, "PAY.IN", "forged"),
                    "\"bob\" lacks the right put on queue \"PAY.IN\"");
            assertNotAuthorized(gateway, () -> Jms.drain(reader, "PAY.IN"),
                    "\"bob\" lacks the right get on queue \"PAY.IN\"");
            assertNotAuthorized(gateway, () -> Jms.drain(writer, "PAY.AUDIT"),
                    "\"alice\" lacks the right get on queue \"PAY.AUDIT\"");
            assertEquals(List.of("payment"), Jms.texts(Jms.drain(writer, "PAY.IN")));
            assertEquals(List.of("entry"), Jms.texts(Jms.drain(root.createSession(), "PAY.AUDIT")));
        }
    }

    @Test
    void eachOpenOptionOfBaseJavaNeedsItsRight() throws Exception {
        MQQueueManager manager = manager("alice");
        manager.accessQueue("PAY.IN", CMQC.MQOO_OUTPUT | CMQC.MQOO_INQUIRE).close();
        Map.of("set", CMQC.MQOO_SET, "setid", CMQC.MQOO_SET_IDENTITY_CONTEXT, "setall", CMQC.MQOO_SET_ALL_CONTEXT,
                "passid", CMQC.MQOO_PASS_IDENTITY_CONTEXT, "passall", CMQC.MQOO_PASS_ALL_CONTEXT)
                .forEach((right, option) -> assertNotAuthorized(gateway,
                        () -> manager.accessQueue("PAY.IN", CMQC.MQOO_OUTPUT | option), "the right " + right + " on"));
        assertNotAuthorized(gateway, () -> manager.put("SYSTEM.DEAD.LETTER.QUEUE", new MQMessage()), "right put on");
        manager.disconnect();
    }

    @Test
    void anAlternateUserNeedsAltusrAndThenItsOwnRightsCount() throws Exception {
        int options = CMQC.MQOO_OUTPUT | CMQC.MQOO_ALTERNATE_USER_AUTHORITY;
        MQQueueManager agent = manager("agent");
        MQQueueManager bob = manager("bob");
        agent.accessQueue("PAY.IN", options, null, null, "alice").close();
        assertNotAuthorized(gateway, () -> agent.accessQueue("DEV.QUEUE.1", options, null, null, "eve"),
                "\"eve\" lacks the right put");
        assertNotAuthorized(gateway, () -> bob.accessQueue("PAY.IN", options, null, null, "alice"),
                "\"bob\" lacks the right altusr");
        agent.disconnect();
        bob.disconnect();
    }

    @Test
    void resumeLetsAUserTakeASubscriptionUpButNotMakeOne() throws Exception {
        MQQueueManager agent = manager("agent");
        MQQueueManager alice = manager("alice");
        MQQueueManager bob = manager("bob");
        assertNotAuthorized(gateway, () -> subscription(agent, CMQC.MQSO_CREATE), "\"agent\" lacks the right sub");
        subscription(bob, CMQC.MQSO_CREATE).close();
        assertNotAuthorized(gateway, () -> subscription(alice, CMQC.MQSO_RESUME), "\"alice\" lacks the right sub");
        subscription(agent, CMQC.MQSO_RESUME).close();
        for (MQQueueManager manager : List.of(agent, alice, bob)) {
            manager.disconnect();
        }
    }

    @Test
    void aSubscriptionDeliversOnlyToAQueueThatItsMakerMayPutTo() throws Exception {
        MQQueueManager bob = manager("bob");
        MQQueue payments = bob.accessQueue("PAY.IN", CMQC.MQOO_BROWSE);
        assertNotAuthorized(gateway, () -> bob.accessTopic(payments, "prices/lead", "", CMQC.MQSO_CREATE),
                "\"bob\" lacks the right put on queue \"PAY.IN\"");
        bob.accessTopic(bob.accessQueue("DEV.QUEUE.3", CMQC.MQOO_BROWSE), "prices/lead", "", CMQC.MQSO_CREATE);
        bob.disconnect();
    }

    @Test
    void theRightIsNeededOnTheAliasAndNotOnItsTarget() throws Exception {
        try (Connection bob = connect("bob")) {
            Session session = bob.createSession();
            Jms.send(session, "DEV.PAYMENTS", "by alias");
            assertEquals(List.of("by alias"), Jms.texts(Jms.drain(session, "DEV.PAYMENTS")));
        }
    }

    @Test
    void aRightOnATopicCoversTheLevelsBelowIt() throws Exception {
        try (Connection alice = connect("alice"); Connection bob = connect("bob")) {
            Session publisher = alice.createSession();
            Session subscriber = bob.createSession();
            MessageConsumer prices = subscriber.createConsumer(subscriber.createTopic("prices/#"));
            MessageProducer producer = publisher.createProducer(null);
            Message price = publisher.createTextMessage("apples");
            assertNotAuthorized(gateway, () -> producer.send(publisher.createTopic("prices/fish"), price),
                    "\"alice\" lacks the right pub on topic \"prices/fish\"");
            producer.send(publisher.createTopic("prices/fruit/apples"), price);
            assertEquals("apples", Jms.receive(prices).getBody(String.class));
            assertNotAuthorized(gateway, () -> subscriber.createConsumer(subscriber.createTopic("#")),
                    "\"bob\" lacks the right sub on topic \"#\"");
            assertNotAuthorized(gateway, () -> publisher.createConsumer(publisher.createTopic("prices/fruit")),
                    "\"alice\" lacks the right sub");
        }
    }

    @Test
    void aTemporaryQueueNeedsRightsOnItsModelAndBelongsToItsMaker() throws Exception {
        try (Connection alice = connect("alice"); Connection bob = connect("bob")) {
            Session maker = alice.createSession();
            Session other = bob.createSession();
            String name = maker.createTemporaryQueue().getQueueName();
            Jms.send(maker, name, "mine");
            assertEquals(List.of("mine"), Jms.texts(Jms.browse(maker, name)));
            assertNotAuthorized(gateway, () -> Jms.send(other, name, "theirs"), "\"bob\" lacks the right put", "AMQ.");
            assertNotAuthorized(gateway, other::createTemporaryQueue, "\"bob\"", "SYSTEM.DEFAULT.MODEL.QUEUE");
        }
    }

    @Test
    void theLogSaysWhetherRightsAreEnforced() throws Exception {
        assertEquals(1, gateway.logLines("INFO", "rights are enforced").size());
        try (Gateway open = Gateway.start()) {
            assertEquals(1, open.logLines("INFO", "rights are not enforced").size());
        }
    }
}
