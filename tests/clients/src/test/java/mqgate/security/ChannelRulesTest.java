package mqgate.security;

import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.effectiveUser;
import static mqgate.security.Clients.user;
import static org.junit.jupiter.api.Assertions.assertEquals;

import javax.jms.JMSException;
import mqgate.support.Gateway;
import org.junit.jupiter.api.Test;

class ChannelRulesTest {
    private static String connect(Gateway gateway, String channel, String user, String password) throws JMSException {
        return effectiveUser(Clients.factory(gateway, channel).createConnection(user, password));
    }

    @Test
    void theMostSpecificMappingDecides() throws Exception {
        try (Gateway gateway = Gateway.start(user("alice", "") + user("bob", ""), AUTHINFO + """
                CHCKCLNT(OPTIONAL)
                DEFINE CHANNEL(APP.NEAR) CHLTYPE(SVRCONN)
                DEFINE CHANNEL(APP.FAR) CHLTYPE(SVRCONN)
                DEFINE CHANNEL(APP.TRIAL) CHLTYPE(SVRCONN)
                DEFINE CHANNEL(OTHER) CHLTYPE(SVRCONN)
                SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
                SET CHLAUTH('APP.*') TYPE(ADDRESSMAP) ADDRESS('127.*') USERSRC(CHANNEL) CHCKCLNT(REQUIRED)
                SET CHLAUTH(APP.NEAR) TYPE(ADDRESSMAP) ADDRESS('127.0.0.1-9') MCAUSER('local')
                SET CHLAUTH(APP.NEAR) TYPE(USERMAP) CLNTUSER('alice') MCAUSER('first')
                SET CHLAUTH(APP.NEAR) TYPE(USERMAP) CLNTUSER('alice') MCAUSER('teller') ACTION(REPLACE)
                SET CHLAUTH(APP.FAR) TYPE(ADDRESSMAP) ADDRESS('192.0.2.*') MCAUSER('remote')
                SET CHLAUTH(APP.TRIAL) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS) WARN(YES)
                SET CHLAUTH(OTHER) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL)
                SET CHLAUTH(OTHER) TYPE(ADDRESSMAP) ADDRESS('*') ACTION(REMOVE)
                """)) {
            assertEquals("teller", connect(gateway, "APP.NEAR", "alice", PASSWORD));
            assertEquals("local", connect(gateway, "APP.NEAR", "bob", PASSWORD));
            assertEquals("bob", connect(gateway, "APP.FAR", "bob", PASSWORD));
            assertNotAuthorized(gateway, () -> connect(gateway, "APP.FAR", "bob", ""), "a password is required");
            assertNotAuthorized(gateway, () -> connect(gateway, "OTHER", "bob", PASSWORD),
                    "CHLAUTH('*') TYPE(ADDRESSMAP)", "OTHER", "bob");
            assertEquals("bob", connect(gateway, "APP.TRIAL", "bob", PASSWORD));
            gateway.awaitLog("but for WARN(YES)", "APP.TRIAL");
            assertNotAuthorized(gateway, () -> connect(gateway, "APP.TRIAL", "bob", ""), "a password is required");
        }
    }

    @Test
    void blockedUsersAreTestedAfterMapping() throws Exception {
        try (Gateway gateway = Gateway.start(user("root", "'mqm'") + user("bob", ""), AUTHINFO + """

                DEFINE CHANNEL(MAPPED) CHLTYPE(SVRCONN)
                SET CHLAUTH('*') TYPE(BLOCKUSER) USERLIST('*MQADMIN', 'guest')
                SET CHLAUTH(DEV.ADMIN.SVRCONN) TYPE(BLOCKUSER) USERLIST('nobody')
                SET CHLAUTH(MAPPED) TYPE(USERMAP) CLNTUSER('bob') MCAUSER('guest')
                """)) {
            assertEquals("root", connect(gateway, "DEV.ADMIN.SVRCONN", "root", PASSWORD));
            assertNotAuthorized(gateway, () -> connect(gateway, "MAPPED", "root", PASSWORD), "blocks user \"root\"");
            assertNotAuthorized(gateway, () -> connect(gateway, "MAPPED", "bob", PASSWORD), "blocks user \"guest\"");
        }
    }

    @Test
    void aBlockedAddressIsRefusedUnlessRulesAreOff() throws Exception {
        String script = AUTHINFO + "\nSET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('192.0.2.1', '127.0.*')\n";
        try (Gateway gateway = Gateway.start("", script)) {
            assertNotAuthorized(gateway, gateway::connect, "BLOCKADDR", "127.0.0.1");
            gateway.configure("", script + "ALTER QMGR CHLAUTH(DISABLED)");
            gateway.restart();
            assertEquals("app", connect(gateway, Gateway.CHANNEL, "app", ""));
        }
    }

    @Test
    void strictRightsBringsTheRulesOfTheDeveloperImage() throws Exception {
        String mqsc = AUTHINFO + "\nDEFINE CHANNEL(NEW) CHLTYPE(SVRCONN)";
        try (Gateway gateway = Gateway.start("strict_rights = true\n" + user("admin", ""), mqsc)) {
            gateway.awaitLog("INFO", "rights are enforced");
            assertEquals("app", connect(gateway, "DEV.APP.SVRCONN", "anyone", ""));
            assertEquals("mqm", connect(gateway, "DEV.ADMIN.SVRCONN", "admin", PASSWORD));
            assertNotAuthorized(gateway, () -> connect(gateway, "DEV.ADMIN.SVRCONN", "admin", ""), "needs a password");
            assertNotAuthorized(gateway, () -> connect(gateway, "DEV.ADMIN.SVRCONN", "mqm", ""), "no access");
            assertNotAuthorized(gateway, () -> connect(gateway, "NEW", "app", ""), "no access");

            gateway.environment().put("MQ_APP_PASSWORD", PASSWORD);
            gateway.restart();
            assertEquals("app", connect(gateway, "DEV.APP.SVRCONN", "app", PASSWORD));
            assertNotAuthorized(gateway, gateway::connect, "a password is required");
        }
    }
}
