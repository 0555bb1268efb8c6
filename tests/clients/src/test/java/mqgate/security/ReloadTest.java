package mqgate.security;

import static mqgate.security.Clients.AUTHINFO;
import static mqgate.security.Clients.QUEUE;
import static mqgate.security.Clients.assertNotAuthorized;
import static mqgate.security.Clients.effectiveUser;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.jms.MQConnectionFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Session;
import mqgate.support.Certificates;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReloadTest {
    private static final String SCRIPT = AUTHINFO + "CHCKCLNT(REQUIRED)";

    private static String settings(Certificates certificates, String name) throws Exception {
        certificates.authority(name);
        certificates.issue(name, "server", "/CN=server", Certificates.ELLIPTIC);
        Files.writeString(certificates.directory().resolve("password"), name + " password\r\n");
        return "[users.app]\n" + certificates.setting("password_file", "password")
                + "[tls]\n" + certificates.setting("pkcs12", "server.p12") + "password_env = 'STORE'";
    }

    private static Connection connect(Gateway gateway, Certificates certificates, String authority, String password)
            throws Exception {
        MQConnectionFactory factory = gateway.connectionFactory();
        factory.setSSLCipherSuite("TLS_AES_256_GCM_SHA384");
        factory.setSSLSocketFactory(certificates.sockets(authority, null));
        return factory.createConnection("app", password);
    }

    @Test
    void newConnectionsMeetTheNewPasswordAndCertificateWhileAnOldOneGoesOn(@TempDir Path directory) throws Exception {
        Certificates certificates = new Certificates(directory);
        try (Gateway gateway = Gateway.start()) {
            gateway.environment().put("STORE", Certificates.STORE_PASSWORD);
            gateway.configure(settings(certificates, "old"), SCRIPT);
            gateway.restart();
            try (Connection earlier = connect(gateway, certificates, "old", "old password")) {
                earlier.start();
                Session open = earlier.createSession(Session.SESSION_TRANSACTED);
                Jms.send(open, QUEUE, "across the reload");

                gateway.reload(settings(certificates, "new"), SCRIPT);

                assertEquals("app", effectiveUser(connect(gateway, certificates, "new", "new password")));
                assertNotAuthorized(gateway, () -> connect(gateway, certificates, "new", "old password"), "is wrong");
                assertEquals(2397, Jms.reason(assertThrows(JMSException.class,
                        () -> connect(gateway, certificates, "old", "new password"))));
                open.commit();
                assertEquals("across the reload", Jms.receive(earlier.createSession(), QUEUE).getBody(String.class));
            }
        }
    }
}
