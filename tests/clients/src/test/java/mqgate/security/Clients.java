package mqgate.security;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.constants.CMQC;
import com.ibm.mq.jms.MQConnectionFactory;
import java.util.Hashtable;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Endpoint;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.junit.jupiter.api.function.Executable;

/** The steps that the tests of security share. */
final class Clients {
    static final String QUEUE = "DEV.QUEUE.1";
    /** The start of a command that changes how passwords are checked, with refusals answered at once. */
    static final String AUTHINFO = "ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) FAILDLAY(0) ";
    static final String PASSWORD = "correct horse";
    /** Of {@link #PASSWORD}, by the reference implementation's {@code argon2} command. */
    private static final String HASH =
            "$argon2id$v=19$m=19456,t=2,p=1$c2FsdHNhbHRzYWx0$sDq4SJydHwxWnLTlXqq5ZzNDfmXrJUlaeTohxQaFrio";

    private Clients() {
    }

    /** The TOML for a user whose password is {@link #PASSWORD}. */
    static String user(String name, String groups) {
        return "[users." + name + "]\npassword_hash = '" + HASH + "'\ngroups = [" + groups + "]\n";
    }

    static MQConnectionFactory factory(Endpoint endpoint, String channel) throws JMSException {
        MQConnectionFactory factory = endpoint.connectionFactory();
        factory.setChannel(channel);
        return factory;
    }

    /** For the base Java classes. */
    static Hashtable<String, Object> properties(Endpoint endpoint, String channel) {
        Hashtable<String, Object> properties = new Hashtable<>();
        properties.put(CMQC.HOST_NAME_PROPERTY, Ports.HOST);
        properties.put(CMQC.PORT_PROPERTY, endpoint.port());
        properties.put(CMQC.CHANNEL_PROPERTY, channel);
        return properties;
    }

    /** The user that the gateway stamps on a message of this connection, which is then closed. */
    static String effectiveUser(Connection connection) throws JMSException {
        try (connection) {
            connection.start();
            Session session = connection.createSession();
            Jms.send(session, QUEUE, "who am I");
            return Jms.receive(session, QUEUE).getStringProperty("JMSXUserID").strip();
        }
    }

    /** The attempt must fail with the reason, and add a line with every fragment to the log. */
    static void assertRefused(Gateway gateway, int reason, Executable attempt, String... fragments) {
        int before = gateway.logLines(fragments).size();
        assertEquals(reason, Jms.reason(assertThrows(Exception.class, attempt)));
        Await.until("the log gives the cause", () -> gateway.logLines(fragments).size() > before);
    }

    static void assertNotAuthorized(Gateway gateway, Executable attempt, String... fragments) {
        assertRefused(gateway, CMQC.MQRC_NOT_AUTHORIZED, attempt, fragments);
    }
}
