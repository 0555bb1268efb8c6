package mqgate.security;

import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.PASSWORD;
import static mqgate.security.Clients.QUEUE;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.assertRefused;
import static mqgate.security.Clients.effectiveUser;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import java.io.OutputStream;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Hashtable;
import java.util.Map;
import java.util.Random;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Session;
import mqgate.support.Certificates;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Relay;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TlsTest {
    private static final String TLS12 = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
    private static final String TLS13 = "TLS_AES_256_GCM_SHA384";
    /** Each cipher spec that goes with an RSA key, and Java's name for its suite. */
    private static final Map<String, String> SPECS = Map.of(
            "ANY_TLS12", TLS12, "ANY_TLS13", TLS13, "TLS_AES_256_GCM_SHA384", TLS13,
            "TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256",
            "TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256",
            "ECDHE_RSA_AES_128_GCM_SHA256", TLS12,
            "ECDHE_RSA_AES_256_GCM_SHA384", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384");

    private static Certificates certificates;
    private static Gateway gateway;

    @BeforeAll
    static void start(@TempDir Path directory) throws Exception {
        certificates = new Certificates(directory);
        certificates.authority("ca");
        certificates.issue("ca", "server", "/CN=server", Certificates.RSA);
        certificates.issue("ca", "till", "/O=Bank/OU=Retail/CN=till-7", Certificates.ELLIPTIC);
        certificates.issue("ca", "clerk", "/O=Bank/CN=clerk", Certificates.ELLIPTIC);
        certificates.issue("ca", "outsider", "/CN=till-7,O=Bank", Certificates.ELLIPTIC);
        // An authority with the real one's name, so that the client offers what it has issued.
        Certificates forged = new Certificates(Files.createDirectory(directory.resolve("forged")));
        forged.authority("ca");
        forged.issue("ca", "till", "/O=Bank/OU=Retail/CN=till-7", Certificates.ELLIPTIC);

        StringBuilder script = new StringBuilder(AUTHINFO + """
                CHCKCLNT(OPTIONAL)
                DEFINE CHANNEL(PLAIN) CHLTYPE(SVRCONN)
                DEFINE CHANNEL(MUTUAL) CHLTYPE(SVRCONN) SSLCIPH(ANY)
                DEFINE CHANNEL(BANK) CHLTYPE(SVRCONN) SSLCIPH(ANY) SSLCAUTH(OPTIONAL) SSLPEER('O=Bank')
                SET CHLAUTH(MUTUAL) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)
                SET CHLAUTH(MUTUAL) TYPE(SSLPEERMAP) SSLPEER('O=Bank') SSLCERTI('CN=ca') MCAUSER('staff')
                SET CHLAUTH(MUTUAL) TYPE(SSLPEERMAP) SSLPEER('CN=clerk') SSLCERTI('CN=other') MCAUSER('other')
                SET CHLAUTH(MUTUAL) TYPE(SSLPEERMAP) SSLPEER('CN=till-*,O=Bank') MCAUSER('till')
                """);
        SPECS.keySet().forEach(spec -> script.append(define(spec)));
        gateway = Gateway.start(Clients.user("app", "") + "[tls]\n" + certificates.setting("certificate", "server.crt")
                + certificates.setting("key", "server.key") + certificates.setting("client_ca", "ca.crt"),
                script.toString());
    }

    @AfterAll
    static void stop() {
        gateway.close();
    }

    private static String channelOf(String spec) {
        String name = spec.replace("_", "");
        return name.substring(0, Math.min(name.length(), 20));
    }

    private static String define(String spec) {
        return "DEFINE CHANNEL(" + channelOf(spec) + ") CHLTYPE(SVRCONN) SSLCAUTH(OPTIONAL) SSLCIPH(" + spec + ")\n";
    }

    private static Connection connect(Endpoint endpoint, String channel, String suite, String holder) throws Exception {
        MQConnectionFactory factory = Clients.factory(endpoint, channel);
        factory.setSSLCipherSuite(suite);
        factory.setSSLSocketFactory(certificates.sockets("ca", holder));
        return factory.createConnection("app", PASSWORD);
    }

    @Test
    @Tag("core")
    void eachCipherSpecAdmitsItsOwnSuite() throws Exception {
        for (Map.Entry<String, String> spec : SPECS.entrySet()) {
            assertEquals("app", effectiveUser(connect(gateway, channelOf(spec.getKey()), spec.getValue(), null)));
        }
        assertEquals("app", effectiveUser(connect(gateway, Endpoint.CHANNEL, "*TLS12ORHIGHER", null)));
    }

    @Test
    void anotherSuiteIsRefused() {
        Map.of("ANY_TLS13", TLS12, "ANY_TLS12", TLS13, "TLS_AES_128_GCM_SHA256", TLS13).forEach((spec, suite) ->
                assertRefused(gateway, CMQC.MQRC_JSSE_ERROR, () -> connect(gateway, channelOf(spec), suite, null),
                        "SSLCIPH(" + spec + ")"));
    }

    @Test
    void plainAndTlsShareThePortButNoChannel() throws Exception {
        assertEquals("app", effectiveUser(Clients.factory(gateway, "PLAIN").createConnection("app", PASSWORD)));
        assertRefused(gateway, CMQC.MQRC_JSSE_ERROR, () -> connect(gateway, "PLAIN", TLS13, null), "no SSLCIPH");
        try (Relay relay = Relay.to(gateway.port())) {
            assertRefused(gateway, CMQC.MQRC_JSSE_ERROR,
                    () -> relay.connectionFactory().createConnection("app", PASSWORD), "no TLS");
            byte[] sent = relay.bytes(0, Relay.Direction.TO_SERVER);
            assertFalse(new String(sent, StandardCharsets.ISO_8859_1).contains(PASSWORD));
        }
    }

    @Test
    @Tag("core")
    void aClientCertificateIsMappedToAUser() throws Exception {
        assertEquals("till", effectiveUser(connect(gateway, "MUTUAL", TLS13, "till")));
        assertEquals("staff", effectiveUser(connect(gateway, "MUTUAL", TLS12, "clerk")));
        assertNotAuthorized(gateway, () -> connect(gateway, "MUTUAL", TLS13, "outsider"), "no access");
    }

    @Test
    void aMissingOrForgedCertificateIsRefused() {
        assertRefused(gateway, CMQC.MQRC_Q_MGR_NOT_AVAILABLE, () -> connect(gateway, "MUTUAL", TLS13, null),
                "SSLCAUTH(REQUIRED)", "no certificate");
        assertThrows(JMSException.class, () -> connect(gateway, "MUTUAL", TLS13, "forged/till"));
        gateway.awaitLog("TLS handshake failed", "invalid peer certificate");
    }

    @Test
    void aChannelCanDemandASubject() throws Exception {
        assertEquals("app", effectiveUser(connect(gateway, "BANK", TLS13, "clerk")));
        assertRefused(gateway, CMQC.MQRC_JSSE_ERROR, () -> connect(gateway, "BANK", TLS13, "outsider"),
                "SSLPEER", "CN=\"till-7,O=Bank\"");
        assertRefused(gateway, CMQC.MQRC_JSSE_ERROR, () -> connect(gateway, "BANK", TLS13, null),
                "SSLPEER", "no certificate");
    }

    @Test
    void largeMessagesArriveToTheLastByte() throws Exception {
        byte[] body = new byte[4_000_000];
        new Random(1).nextBytes(body);
        try (Connection connection = connect(gateway, Endpoint.CHANNEL, TLS13, null)) {
            connection.start();
            Session session = connection.createSession();
            for (int round = 0; round < 3; round++) {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(body);
                Jms.send(session, QUEUE, message);
                assertArrayEquals(body, Jms.receive(session, QUEUE).getBody(byte[].class));
            }
        }
    }

    @Test
    void baseJavaConnectsWithACertificate() throws Exception {
        Hashtable<String, Object> properties = Clients.properties(gateway, "MUTUAL");
        properties.put(CMQC.SSL_CIPHER_SUITE_PROPERTY, TLS13);
        properties.put(CMQC.SSL_SOCKET_FACTORY_PROPERTY, certificates.sockets("ca", "till"));
        MQQueueManager manager = new MQQueueManager(Endpoint.MANAGER, properties);
        assertTrue(manager.isConnected());
        manager.disconnect();
    }

    @Test
    void theKeyMayComeInPkcs12FromOpensslOrFromJava() throws Exception {
        Path directory = certificates.directory();
        char[] password = Certificates.STORE_PASSWORD.toCharArray();
        Files.writeString(directory.resolve("password"), Certificates.STORE_PASSWORD + "\n");
        try (OutputStream out = Files.newOutputStream(directory.resolve("java.p12"))) {
            KeyStore.getInstance(directory.resolve("clerk.p12").toFile(), password).store(out, password);
        }
        for (Map.Entry<String, String> store : Map.of("clerk.p12", "128_GCM_SHA256", "java.p12", "256_GCM_SHA384")
                .entrySet()) {
            String spec = "ECDHE_ECDSA_AES_" + store.getValue();
            String toml = "[tls]\n" + certificates.setting("pkcs12", store.getKey())
                    + certificates.setting("password_file", "password");
            try (Gateway other = Gateway.start(toml, define(spec))) {
                String suite = "TLS_ECDHE_ECDSA_WITH_AES_" + store.getValue();
                assertEquals("app", effectiveUser(connect(other, channelOf(spec), suite, null)));
            }
        }
    }

    @Test
    void aStalledHandshakeIsCutOffWhileOthersAreServed() throws Exception {
        try (Socket socket = new Socket(Ports.HOST, gateway.port())) {
            socket.getOutputStream().write(new byte[] {0x16, 0x03, 0x01});
            assertEquals("app", effectiveUser(connect(gateway, Endpoint.CHANNEL, TLS13, null)));
            assertEquals(-1, socket.getInputStream().read());
            gateway.awaitLog("handshake was not finished", ":" + socket.getLocalPort());
        }
    }
}
