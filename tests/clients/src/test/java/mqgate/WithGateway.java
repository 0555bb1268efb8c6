package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.MQException;
import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import mqgate.support.Gateway;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;

/** Gives each test a new gateway and a JMS connection to it. */
abstract class WithGateway {
    static final String QUEUE = "DEV.QUEUE.1";
    static final String OTHER_QUEUE = "DEV.QUEUE.2";
    static final String REPLY_QUEUE = "DEV.QUEUE.3";

    Gateway gateway;
    Connection connection;
    /** Acknowledges automatically. */
    Session session;
    private MQQueueManager manager;

    /** Further definitions for each test's gateway. */
    String mqsc() {
        return "";
    }

    @BeforeEach
    void start() throws Exception {
        gateway = Gateway.start("", mqsc());
        connection = gateway.connect();
        session = connection.createSession();
    }

    @AfterEach
    void stop() throws Exception {
        try (Gateway stopping = gateway) {
            if (manager != null) {
                manager.disconnect();
            }
            if (connection != null) {
                connection.close();
                assertEquals(0, stopping.terminate(), "the exit status after SIGTERM");
            }
        }
    }

    /** Kills the gateway, starts it again and replaces the connection and the session. */
    void crashAndConnect() throws JMSException {
        gateway.restart();
        Jms.abandon(connection);
        connection = gateway.connect();
        session = connection.createSession();
    }

    Session transacted() throws JMSException {
        return connection.createSession(Session.SESSION_TRANSACTED);
    }

    MessageConsumer consumer(Session owner) throws JMSException {
        return owner.createConsumer(owner.createQueue(QUEUE));
    }

    MessageProducer producer(Session owner) throws JMSException {
        return owner.createProducer(owner.createQueue(QUEUE));
    }

    /** Takes the texts that are on the queue now. */
    List<String> drain(String queue) throws JMSException {
        return Jms.texts(Jms.drain(session, queue));
    }

    /** Opens the queue with the base Java classes, which show what JMS hides. */
    MQQueue open(String queue) throws MQException {
        if (manager == null) {
            manager = gateway.queueManager();
        }
        return manager.accessQueue(queue, CMQC.MQOO_OUTPUT | CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_INQUIRE);
    }

    static MQMessage get(MQQueue queue, int options) throws MQException {
        MQGetMessageOptions getOptions = new MQGetMessageOptions();
        getOptions.options = options;
        MQMessage message = new MQMessage();
        queue.get(message, getOptions);
        return message;
    }

    static MQMessage messageOf(byte[] data) throws IOException {
        MQMessage message = new MQMessage();
        message.write(data);
        return message;
    }

    /** The data that has not been read yet. */
    static byte[] data(MQMessage message) throws IOException {
        byte[] data = new byte[message.getDataLength()];
        message.readFully(data);
        return data;
    }

    static byte[] randomBytes(int count) {
        byte[] bytes = new byte[count];
        new Random(count).nextBytes(bytes);
        return bytes;
    }

    static List<String> numbered(int count) {
        return IntStream.range(0, count).mapToObj(number -> "message " + number).toList();
    }

    static void assertReason(int expected, Executable call) {
        assertEquals(expected, Jms.reason(assertThrows(Exception.class, call, "reason " + expected)));
    }
}
