package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import java.io.File;
import java.net.HttpURLConnection;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.ResourceAllocationException;
import javax.jms.Session;
import mqgate.support.Await;
import mqgate.support.Jms;
import mqgate.support.Ports;
import mqgate.support.Threads;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.Test;

/** At each budget producers are turned away with a reason, and consumers go on. */
class BudgetsTest extends WithGateway {
    private static final int MIB = 1024 * 1024;

    @Override
    String mqsc() {
        return "ALTER QLOCAL(DEV.QUEUE.1) MAXDEPTH(999999)";
    }

    private Connection activeMq(String options) throws JMSException {
        String url = "tcp://" + Ports.HOST + ":" + gateway.openWirePort() + options;
        Connection own = new ActiveMQConnectionFactory(url).createConnection();
        own.start();
        return own;
    }

    private int readiness() throws Exception {
        URI uri = URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + "/ready");
        return ((HttpURLConnection) uri.toURL().openConnection()).getResponseCode();
    }

    private static BytesMessage bytes(Session owner, byte[] body) throws JMSException {
        BytesMessage message = owner.createBytesMessage();
        message.writeBytes(body);
        return message;
    }

    private long diskBytes() {
        return Stream.of(gateway.directory().resolve("data").toFile().listFiles()).mapToLong(File::length).sum();
    }

    @Test
    void atTheDiskBudgetConsumersCommitAndSpaceComesBack() throws Exception {
        gateway.reload("budgets.disk = '256 MiB'", mqsc());
        MessageProducer producer = producer(session);
        BytesMessage message = bytes(session, new byte[3 * MIB]);
        List<String> stored = new ArrayList<>();
        assertReason(CMQC.MQRC_Q_SPACE_NOT_AVAILABLE, () -> {
            while (stored.size() < 90) {
                producer.send(message);
                stored.add(message.getJMSMessageID());
            }
        });
        assertTrue(stored.size() >= 63 && diskBytes() <= 256 * MIB, stored.size() + " in " + diskBytes());
        assertEquals(503, readiness());

        Session work = transacted();
        MessageConsumer consumer = consumer(work);
        for (String id : stored.subList(0, 12)) {
            assertEquals(id, Jms.receive(consumer).getJMSMessageID());
            Jms.send(work, REPLY_QUEUE, "a consumer's own put");
            work.commit();
        }
        Await.until("there is room again", () -> readiness() == 200);
        producer.send(message);
    }

    @Test
    void theMemoryBudgetCountsUncommittedPutsAndHoldsActiveMqsProducers() throws Exception {
        gateway.reload("budgets.memory = '1 MiB'", mqsc());
        Jms.send(session, OTHER_QUEUE, "earlier");
        Session work = transacted();
        MessageProducer producer = producer(work);
        assertReason(CMQC.MQRC_STORAGE_NOT_AVAILABLE, () -> {
            for (int count = 0; count < 9000; count++) {
                Message message = work.createTextMessage("uncommitted");
                message.setStringProperty("JMSXGroupID", "key " + count);
                producer.send(message);
            }
        });
        assertEquals(503, readiness());
        try (Connection other = activeMq("?jms.alwaysSyncSend=true")) {
            Session refused = other.createSession(true, Session.SESSION_TRANSACTED);
            assertThrows(ResourceAllocationException.class, () -> Jms.send(refused, REPLY_QUEUE, "refused"));
            Future<?> held = Threads.inBackground(() -> {
                Jms.send(other.createSession(false, Session.AUTO_ACKNOWLEDGE), REPLY_QUEUE, "held");
                return null;
            });
            gateway.awaitLog("a producer waits: the memory budget");
            assertEquals(List.of("earlier"), drain(OTHER_QUEUE));
            work.rollback();
            Await.result(held);
        }
        assertEquals(200, readiness());
        assertEquals(List.of("held"), drain(REPLY_QUEUE));
    }

    @Test
    void messagesLongerThanTheMemoryBudgetTakeTurns() throws Exception {
        gateway.reload("budgets.memory = '1 MiB'", mqsc());
        byte[] body = randomBytes(2 * MIB);
        List<Future<?>> senders = new ArrayList<>();
        for (boolean ibm : new boolean[] {true, true, false, false}) {
            senders.add(Threads.inBackground(() -> {
                try (Connection own = ibm ? gateway.connect() : activeMq("")) {
                    Session sending = own.createSession(false, Session.AUTO_ACKNOWLEDGE);
                    Jms.send(sending, QUEUE, bytes(sending, body));
                }
                return null;
            }));
        }
        senders.forEach(Await::result);
        for (Message message : Jms.receive(session, QUEUE, senders.size())) {
            assertArrayEquals(body, message.getBody(byte[].class));
        }
    }

    @Test
    void overTheConnectionBudgetClientsAreToldWhy() throws Exception {
        gateway.reload("budgets.connections = 2", mqsc() + "\nDEFINE CHANNEL(OTHER) CHLTYPE(SVRCONN)");
        try (Connection second = activeMq("")) {
            assertReason(CMQC.MQRC_CHANNEL_NOT_AVAILABLE, () -> gateway.queueManager("OTHER"));
            JMSException refusal = assertThrows(ResourceAllocationException.class, () -> activeMq(""));
            assertEquals("the budget of 2 connections is used up", refusal.getMessage());
            Jms.send(second.createSession(false, Session.AUTO_ACKNOWLEDGE), QUEUE, "served");
            assertEquals(List.of("served"), drain(QUEUE));
            assertEquals(200, readiness());
        }
        Await.until("the place is free again", () -> {
            try {
                gateway.connect("OTHER").close();
                return true;
            } catch (JMSException early) {
                return false;
            }
        });
    }
}
