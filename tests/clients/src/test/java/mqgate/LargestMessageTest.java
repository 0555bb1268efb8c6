package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import com.ibm.mq.MQQueue;
import com.ibm.mq.constants.CMQC;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.Session;
import mqgate.support.Jms;
import mqgate.support.Ports;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.Test;

/** A persistent message as long as any definition allows. It is too long for the cache, so it is read from disk. */
class LargestMessageTest extends WithGateway {
    private static final int LARGEST = 100 * 1024 * 1024;

    @Override
    String mqsc() {
        return """
                ALTER QMGR MAXMSGL(104857600)
                ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MAXMSGL(104857600)
                ALTER QLOCAL(DEV.QUEUE.1) MAXMSGL(104857600) DEFPSIST(YES)
                """;
    }

    @Test
    void passesWithIbmsClient() throws Exception {
        byte[] body = randomBytes(LARGEST);
        MQQueue queue = open(QUEUE);
        queue.put(messageOf(body));
        assertArrayEquals(body, data(get(queue, CMQC.MQGMO_NO_WAIT)));
    }

    @Test
    void passesWithActiveMqsClient() throws Exception {
        // The message's id counts too.
        byte[] body = randomBytes(LARGEST - 256);
        String url = "tcp://" + Ports.HOST + ":" + gateway.openWirePort() + "?jms.copyMessageOnSend=false";
        try (Connection own = new ActiveMQConnectionFactory(url).createConnection()) {
            own.start();
            Session openWire = own.createSession(false, Session.AUTO_ACKNOWLEDGE);
            send(openWire, body);
            BytesMessage received = (BytesMessage) Jms.receive(openWire, QUEUE);
            byte[] read = new byte[(int) received.getBodyLength()];
            received.readBytes(read);
            assertArrayEquals(body, read);
        }
    }

    private static void send(Session owner, byte[] body) throws Exception {
        BytesMessage message = owner.createBytesMessage();
        message.writeBytes(body);
        Jms.send(owner, QUEUE, message);
    }
}
