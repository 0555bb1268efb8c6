package mqgate.openwire;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Certificates;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.MessageId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Logins, rights and TLS are those of MQ clients. */
class SecurityTest {
    private static final String RIGHTS = """
            ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) CHCKCLNT(%s) FAILDLAY(0)
            SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('clerk') AUTHADD(CONNECT)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE('DEV.**') PRINCIPAL('clerk') AUTHADD(PUT)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE('OWN.**') PRINCIPAL('clerk') AUTHADD(PUT, CRT)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE('DEV.QUEUE.2') PRINCIPAL('clerk') AUTHADD(PUT, GET)
            DEFINE TOPIC(PRICES) TOPICSTR('prices.')
            SET AUTHREC OBJTYPE(TOPIC) PROFILE(PRICES) PRINCIPAL('clerk') AUTHADD(SUB)
            """;

    @Test
    void aUserNeedsItsPasswordAndEachRight(@TempDir Path directory) throws Exception {
        Path secret = Files.writeString(directory.resolve("secret"), "sesame");
        String users = "users.clerk.password_file = '" + secret + "'\nusers.guest.password_file = '" + secret + "'";
        try (Gateway gateway = Gateway.start(users, RIGHTS.formatted("REQUIRED"))) {
            Clients clients = Clients.of(gateway.openWirePort());
            for (String login : List.of("clerk", "clerk&jms.password=wrong", "guest&jms.password=sesame")) {
                assertThrows(JMSSecurityException.class, () -> clients.connect("jms.userName=" + login));
            }
            Session session = clients.session("jms.userName=clerk&jms.password=sesame");
            Jms.send(session, "DEV.QUEUE.2", "a");
            assertEquals("clerk", Jms.receive(session, "DEV.QUEUE.2").getStringProperty("JMSXUserID"));
            Jms.send(session, "OWN.NEW", "a");
            session.createConsumer(session.createTopic("prices.>"));

            assertThrows(JMSSecurityException.class, () -> Jms.receive(session, "OWN.NEW"));
            assertThrows(JMSSecurityException.class, () -> Jms.browse(session, "DEV.QUEUE.2"));
            assertThrows(JMSSecurityException.class, () -> Jms.send(session, "DEV.NEW", "a"));
            assertThrows(JMSSecurityException.class, () -> session.createProducer(null)
                    .send(session.createTopic("prices.fruit"), session.createMessage()));
            assertThrows(JMSSecurityException.class, () -> session.createConsumer(session.createTopic(">")));
            assertThrows(JMSSecurityException.class, session::createTemporaryQueue);
            assertFalse(gateway.log().contains("sesame"));
            clients.closeAll();
        }
    }

    /** Whoever reads one message of a producer can tell the ids of its next. */
    @Test
    void anotherUsersMessageIsNeverTakenForARepeat(@TempDir Path directory) throws Exception {
        Path secret = Files.writeString(directory.resolve("secret"), "sesame");
        String users = "users.clerk.password_file = '" + secret + "'\nusers.guest.password_file = '" + secret + "'";
        String rights = RIGHTS.formatted("REQUIRED") + """
                SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('guest') AUTHADD(CONNECT)
                SET AUTHREC OBJTYPE(QUEUE) PROFILE('DEV.QUEUE.1') PRINCIPAL('guest') AUTHADD(PUT)
                """;
        try (Gateway gateway = Gateway.start(users, rights)) {
            Clients clients = Clients.failingOver(gateway.openWirePort());
            Session clerk = clients.session("jms.userName=clerk&jms.password=sesame");
            MessageProducer producer = clerk.createProducer(clerk.createQueue("DEV.QUEUE.2"));
            ActiveMQMessage first = (ActiveMQMessage) clerk.createTextMessage("first");
            producer.send(first);

            ActiveMQMessage twin = new ActiveMQMessage();
            MessageId id = first.getMessageId();
            twin.setMessageId(new MessageId(id.getProducerId(), id.getProducerSequenceId() + 1));
            twin.setDestination(new ActiveMQQueue("DEV.QUEUE.1"));
            clients.connect("jms.userName=guest&jms.password=sesame").syncSendPacket(twin);

            producer.send(clerk.createTextMessage("second"));
            producer.send(clerk.createTextMessage("third"));
            assertEquals(List.of("first", "second"), Jms.texts(Jms.receive(clerk, "DEV.QUEUE.2", 2)));
            clients.closeAll();
        }
    }

    @Test
    void theChannelCanDemandACertificateThatNamesTheUser(@TempDir Path directory) throws Exception {
        Certificates certificates = new Certificates(directory);
        certificates.authority("ca");
        certificates.issue("ca", "server", "/CN=server", Certificates.ELLIPTIC);
        certificates.issue("ca", "till", "/CN=till", Certificates.ELLIPTIC);
        String toml = "defined_queues_only = true\n[tls]\n" + certificates.setting("certificate", "server.crt")
                + certificates.setting("key", "server.key") + certificates.setting("client_ca", "ca.crt");
        try (Gateway gateway = Gateway.start(toml, RIGHTS.formatted("OPTIONAL") + """
                DEFINE CHANNEL(OPENWIRE) CHLTYPE(SVRCONN) SSLCIPH(ANY)
                SET CHLAUTH(OPENWIRE) TYPE(SSLPEERMAP) SSLPEER('CN=till') MCAUSER('clerk')
                """)) {
            Clients plain = Clients.of(gateway.openWirePort());
            assertThrows(JMSSecurityException.class, () -> plain.connect("jms.userName=clerk"));
            assertThrows(JMSException.class, () -> plain.start(secure(gateway, certificates, null).createConnection()));

            Session session = plain.start(secure(gateway, certificates, "till").createConnection())
                    .createSession(false, Session.AUTO_ACKNOWLEDGE);
            List<String> texts = List.of("x".repeat(2_000_000), "y");
            Jms.send(session, "DEV.QUEUE.2", texts.toArray(String[]::new));
            assertEquals(texts, Jms.texts(Jms.receive(session, "DEV.QUEUE.2", 2)));
            assertThrows(InvalidDestinationException.class, () -> Jms.send(session, "OWN.NEW", "a"));
            plain.closeAll();
        }
    }

    private static ActiveMQSslConnectionFactory secure(Gateway gateway, Certificates certificates, String holder)
            throws Exception {
        var factory = new ActiveMQSslConnectionFactory("ssl://" + Ports.HOST + ":" + gateway.openWirePort());
        factory.setUserName("clerk");
        factory.setKeyAndTrustManagers(certificates.keys(holder), certificates.trust("ca"), null);
        return factory;
    }
}
