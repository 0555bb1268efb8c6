package mqgate.security;

import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.effectiveUser;
import static mqgate.security.Clients.user;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueueManager;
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
        String users = user("alice", "'staff'") + user("bob", "'staff'") + user("eve", "") + user("root", "'mqm'");
        gateway = Gateway.start(users, AUTHINFO + """

                DEFINE QLOCAL(PAY.IN)
                DEFINE QLOCAL(PAY.AUDIT)
                DEFINE QALIAS(DEV.PAYMENTS) TARGET(PAY.IN)
                DEFINE TOPIC(PRICES) TOPICSTR('prices')
                DEFINE TOPIC(FRUIT) TOPICSTR('prices/fruit')
                SET AUTHREC OBJTYPE(TOPIC) PROFILE(PRICES) PRINCIPAL('bob') AUTHADD(SUB)
                SET AUTHREC OBJTYPE(TOPIC) PROFILE('FR*') PRINCIPAL('alice') AUTHADD(PUB)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE('SYSTEM.*.MODEL.*') PRINCIPAL('alice') AUTHADD(ALLMQI, DSP)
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
        Hashtable<String, Object> properties = Clients.properties(gateway, Gateway.CHANNEL);
        properties.put(CMQC.USER_ID_PROPERTY, "alice");
        properties.put(CMQC.PASSWORD_PROPERTY, PASSWORD);
        MQQueueManager manager = new MQQueueManager(Gateway.MANAGER, properties);
        manager.accessQueue("PAY.IN", CMQC.MQOO_OUTPUT | CMQC.MQOO_INQUIRE).close();
        Map.of("set", CMQC.MQOO_SET, "setid", CMQC.MQOO_SET_IDENTITY_CONTEXT, "setall", CMQC.MQOO_SET_ALL_CONTEXT,
                "passid", CMQC.MQOO_PASS_IDENTITY_CONTEXT, "passall", CMQC.MQOO_PASS_ALL_CONTEXT)
                .forEach((right, option) -> assertNotAuthorized(gateway,
                        () -> manager.accessQueue("PAY.IN", CMQC.MQOO_OUTPUT | option), "the right " + right + " on"));
        assertNotAuthorized(gateway, () -> manager.put("SYSTEM.DEAD.LETTER.QUEUE", new MQMessage()), "right put on");
        manager.disconnect();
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
