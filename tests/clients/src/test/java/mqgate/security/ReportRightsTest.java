package mqgate.security;

import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.user;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.util.HexFormat;
import java.util.Hashtable;
import java.util.List;
import mqgate.support.Gateway;
import org.junit.jupiter.api.Test;

class ReportRightsTest {
    private static final String USERS = user("mover", "") + user("alice", "") + user("operator", "'mqm'");
    /** The mover puts messages in other users' names, as a channel does. Alice lacks passid. */
    private static final String RIGHTS = """
            DEFINE QLOCAL(ORDERS)
            DEFINE QLOCAL(REPLIES)
            SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('mover') AUTHADD(CONNECT, INQ, SETID)
            SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('alice') AUTHADD(CONNECT, INQ)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE(ORDERS) PRINCIPAL('mover') AUTHADD(PUT, GET, SETID)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE(ORDERS) PRINCIPAL('alice') AUTHADD(PUT)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE(REPLIES) PRINCIPAL('mover') AUTHADD(PUT, PASSID)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE(REPLIES) PRINCIPAL('alice') AUTHADD(PUT)
            """;
    private static final String GRANT =
            "SET AUTHREC OBJTYPE(QUEUE) PROFILE(REPLIES) PRINCIPAL('alice') AUTHADD(PASSID)\n";

    @Test
    void aCodWithoutRightsIsDeadLetteredAndCanBeReplayedAfterAGrant() throws Exception {
        try (Gateway gateway = start()) {
            MQQueueManager manager = connect(gateway, "mover");
            MQQueue orders = manager.accessQueue("ORDERS",
                    CMQC.MQOO_OUTPUT | CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_SET_IDENTITY_CONTEXT);
            MQMessage order = order();
            order.userId = "alice";
            MQPutMessageOptions asAlice = new MQPutMessageOptions();
            asAlice.options = CMQC.MQPMO_SET_IDENTITY_CONTEXT;
            orders.put(order, asAlice);
            orders.get(new MQMessage());
            manager.disconnect();

            String id = "ID:" + HexFormat.of().formatHex(order.messageId);
            assertEquals(List.of("COA for " + id), reports(gateway));
            gateway.awaitLog("a report cannot be delivered", "\"alice\" lacks the right passid on queue \"REPLIES\"");
            String listing = gateway.run("dlq", "list");
            assertTrue(listing.startsWith("COD for " + id) && listing.contains("2035 NOT_AUTHORIZED")
                    && listing.contains("Give user \"alice\" put and passid"), listing);
            assertTrue(gateway.run("trace", "--unconfirmed").contains("COD dead-lettered"));
            String refusal = assertThrows(AssertionError.class, () -> gateway.run("dlq", "replay", "--all")).toString();
            assertTrue(refusal.contains("lacks the right passid"), refusal);

            gateway.configure(USERS, RIGHTS + GRANT);
            gateway.restart();
            assertEquals("Replayed: 1.\n", gateway.run("dlq", "replay", "--reason", "2035"));
            assertEquals(List.of("COA for " + id, "COD for " + id), reports(gateway));
            assertEquals("", gateway.run("trace", "--unconfirmed", "--json"));
        }
    }

    @Test
    void aPutterWithoutPassidLosesItsCoaToTheDeadLetterQueueButNotItsPut() throws Exception {
        try (Gateway gateway = start()) {
            MQQueueManager manager = connect(gateway, "alice");
            manager.put("ORDERS", order());
            manager.disconnect();
            assertTrue(gateway.run("browse", "ORDERS").startsWith("Message ID:"));
            assertTrue(gateway.run("dlq", "list").matches("(?s)COA for .*2035 NOT_AUTHORIZED.*"));
            assertEquals(List.of(), reports(gateway));
        }
    }

    private static Gateway start() throws Exception {
        Gateway gateway = Gateway.start(USERS, RIGHTS);
        gateway.environment().put("MQGATE_USER", "operator");
        gateway.environment().put("MQGATE_PASSWORD", PASSWORD);
        return gateway;
    }

    private static MQQueueManager connect(Gateway gateway, String user) throws Exception {
        Hashtable<String, Object> properties = Clients.properties(gateway, Gateway.CHANNEL);
        properties.put(CMQC.USER_ID_PROPERTY, user);
        properties.put(CMQC.PASSWORD_PROPERTY, PASSWORD);
        return new MQQueueManager(Gateway.MANAGER, properties);
    }

    private static MQMessage order() {
        MQMessage order = new MQMessage();
        order.persistence = CMQC.MQPER_PERSISTENT;
        order.report = CMQC.MQRO_COA | CMQC.MQRO_COD;
        order.replyToQueueName = "REPLIES";
        return order;
    }

    private static List<String> reports(Gateway gateway) {
        return gateway.run("browse", "REPLIES").lines().filter(line -> line.startsWith("CO"))
                .map(line -> line.substring(0, line.indexOf("  "))).toList();
    }
}
