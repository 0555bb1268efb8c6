package mqgate.security;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.effectiveUser;
import static mqgate.security.Clients.user;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import com.ibm.msg.client.wmq.WMQConstants;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.Session;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Segment;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("core")
class LoginsTest {
    private static final int USER_ID = 0x08;
    private static final int CREDENTIALS = 0x0A;
    private static final String SHORT_PASSWORD = "Hunter2-xyz";

    @TempDir
    private Path secrets;

    private String userWithFile(String name, String content) throws Exception {
        return "[users." + name + "]\npassword_file = '" + Files.writeString(secrets.resolve(name), content) + "'\n";
    }

    @Test
    void devModeNeedsNoLoginUntilAPasswordAppears() throws Exception {
        try (Gateway gateway = Gateway.start("", AUTHINFO)) {
            MQConnectionFactory factory = gateway.connectionFactory();
            assertEquals("app", effectiveUser(factory.createConnection("app", "anything")));

            gateway.environment().put("MQ_ADMIN_PASSWORD", "by variable");
            gateway.restart();
            assertEquals("app", effectiveUser(factory.createConnection("app", "")));
            assertEquals("admin", effectiveUser(factory.createConnection("admin", "by variable")));
            assertNotAuthorized(gateway, () -> factory.createConnection("admin", ""), "needs a password");

            gateway.environment().put("MQ_APP_PASSWORD", "by variable");
            gateway.restart();
            assertEquals("app", effectiveUser(factory.createConnection("app", "by variable")));
            assertNotAuthorized(gateway, () -> factory.createConnection("app", "anything"), "\"app\" is wrong");
            assertNotAuthorized(gateway, factory::createConnection, "a password is required");

            gateway.configure(userWithFile("app", "by file\r\n"), AUTHINFO);
            gateway.restart();
            assertEquals("app", effectiveUser(factory.createConnection("app", "by file")));
            assertNotAuthorized(gateway, () -> factory.createConnection("app", "by variable"), "\"app\" is wrong");
        }
    }

    @Test
    void aRefusedLoginLeavesAnotherUsersConnectionWorking() throws Exception {
        try (Gateway gateway = Gateway.start(user("alice", "") + userWithFile("bob", "pässwörd"), "")) {
            MQConnectionFactory factory = gateway.connectionFactory();
            try (Connection alice = factory.createConnection("alice", PASSWORD)) {
                assertNotAuthorized(gateway, () -> factory.createConnection("eve", PASSWORD), "\"eve\"", "no password");
                assertNotAuthorized(gateway, () -> factory.createConnection("bob", PASSWORD), "\"bob\" is wrong");
                assertEquals("bob", effectiveUser(factory.createConnection("bob", "pässwörd")));
                assertEquals("alice", effectiveUser(alice));
            }
        }
    }

    @Test
    void baseJavaLogsInBothWays() throws Exception {
        try (Gateway gateway = Gateway.start(userWithFile("app", SHORT_PASSWORD), AUTHINFO)) {
            for (boolean usesSecurityParameters : List.of(true, false)) {
                Hashtable<String, Object> properties = Clients.properties(gateway, Endpoint.CHANNEL);
                properties.put(CMQC.USE_MQCSP_AUTHENTICATION_PROPERTY, usesSecurityParameters);
                properties.put(CMQC.USER_ID_PROPERTY, "app");
                properties.put(CMQC.PASSWORD_PROPERTY, SHORT_PASSWORD);
                MQQueueManager manager = new MQQueueManager(Endpoint.MANAGER, properties);
                assertTrue(manager.isConnected());
                manager.disconnect();
                properties.put(CMQC.PASSWORD_PROPERTY, SHORT_PASSWORD.toUpperCase());
                assertNotAuthorized(gateway, () -> new MQQueueManager(Endpoint.MANAGER, properties), "is wrong");
            }
        }
    }

    @Test
    void compatibilityModeSendsThePasswordBesideTheUserId() throws Exception {
        try (Gateway gateway = Gateway.start(userWithFile("app", SHORT_PASSWORD), AUTHINFO);
                Relay relay = Relay.to(gateway.port())) {
            MQConnectionFactory factory = relay.connectionFactory();
            factory.setBooleanProperty(WMQConstants.USER_AUTHENTICATION_MQCSP, false);
            assertEquals("app", effectiveUser(factory.createConnection("app", SHORT_PASSWORD)));
            Segment identity = Segment.recorded(relay, Relay.Direction.TO_SERVER, USER_ID).get(0);
            assertTrue(ISO_8859_1.decode(identity.body()).toString().contains(SHORT_PASSWORD));
            assertEquals(List.of(), Segment.recorded(relay, Relay.Direction.TO_SERVER, CREDENTIALS));
            assertNotAuthorized(gateway, () -> factory.createConnection("app", "wrong"), "is wrong");
        }
    }

    @Test
    void theLoginReplacesTheChannelsUserOnlyIfItIsAdopted() throws Exception {
        String channel = "DEFINE CHANNEL(FIXED) CHLTYPE(SVRCONN) MCAUSER('fixed')\n";
        try (Gateway gateway = Gateway.start(user("app", ""), channel + AUTHINFO + "CHCKCLNT(OPTIONAL)")) {
            MQConnectionFactory factory = Clients.factory(gateway, "FIXED");
            assertEquals("app", effectiveUser(factory.createConnection("app", PASSWORD)));
            assertEquals("fixed", effectiveUser(factory.createConnection("app", "")));
            assertNotAuthorized(gateway, () -> factory.createConnection("app", "wrong"), "is wrong");

            gateway.configure(user("app", ""), channel
                    + "DEFINE AUTHINFO(OWN) AUTHTYPE(IDPWOS) ADOPTCTX(NO)\nALTER QMGR CONNAUTH(OWN)");
            gateway.restart();
            assertEquals("fixed", effectiveUser(factory.createConnection("app", PASSWORD)));

            gateway.configure(user("app", ""), channel + "ALTER QMGR CONNAUTH(' ')");
            gateway.restart();
            assertEquals("fixed", effectiveUser(factory.createConnection("app", "wrong")));
        }
    }

    @Test
    void noPasswordReachesTheLogEvenInDamagedSegments() throws Exception {
        String toml = userWithFile("app", SHORT_PASSWORD);
        try (Gateway gateway = Gateway.start(toml, AUTHINFO); Relay relay = Relay.to(gateway.port())) {
            gateway.environment().putAll(Map.of("MQGATE_LOG", "trace", "MQ_ADMIN_PASSWORD", SHORT_PASSWORD));
            gateway.restart();
            for (boolean usesSecurityParameters : List.of(true, false)) {
                MQConnectionFactory factory = relay.connectionFactory();
                factory.setBooleanProperty(WMQConstants.USER_AUTHENTICATION_MQCSP, usesSecurityParameters);
                try (Connection connection = factory.createConnection("app", SHORT_PASSWORD)) {
                    Session session = connection.createSession();
                    Jms.send(session, Clients.QUEUE, "traced");
                }
                assertNotAuthorized(gateway, () -> factory.createConnection("eve", SHORT_PASSWORD), "\"eve\"");
            }
            // The real login again, with every type of segment in place of the one that holds the password.
            byte[] recording = relay.bytes(0, Relay.Direction.TO_SERVER);
            int body = new String(recording, ISO_8859_1).indexOf("CAUT");
            int type = body - 19;
            assertEquals(CREDENTIALS, recording[type]);
            int end = new String(recording, ISO_8859_1).indexOf("TSH", body);
            for (int other = 0; other <= 0xFF; other++) {
                recording[type] = (byte) other;
                try (Socket socket = new Socket(Ports.HOST, gateway.port())) {
                    socket.getOutputStream().write(recording, 0, end);
                    socket.shutdownOutput();
                    socket.getInputStream().readAllBytes();
                }
            }
            assertEquals(0, gateway.terminate());
            assertFalse(gateway.logLines("TRACE", "CONAUTH").isEmpty());
            // Its start as text, in hexadecimal and as a list of bytes.
            for (String form : List.of("Hunt", "48756e74", "72, 117, 110, 116")) {
                assertEquals(List.of(), gateway.logLines(form));
            }
        }
    }
}
