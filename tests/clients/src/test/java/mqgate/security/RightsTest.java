package mqgate.security;

import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.effectiveUser;
import static mqgate.security.Clients.user;
import static org.junit.jupiter.api.Assertions.assertEquals;

import javax.jms.Connection;
import javax.jms.JMSException;
import mqgate.support.Gateway;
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
    void theLogSaysWhetherRightsAreEnforced() throws Exception {
        assertEquals(1, gateway.logLines("INFO", "rights are enforced").size());
        try (Gateway open = Gateway.start()) {
            assertEquals(1, open.logLines("INFO", "rights are not enforced").size());
        }
    }
}
